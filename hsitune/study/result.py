"""What `hsitune.run` returns and `--json` prints. Scores are fractions."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from hsitune.data.splits.split import digest
from hsitune.pipeline.blend import Blend
from hsitune.study.scores import Scores
from hsitune.study.trials import Trial

FORMAT = 2


class Counts(BaseModel):
    complete: int
    pruned: int
    failed: int


class SplitSummary(BaseModel):
    protocol: str
    hash: str
    train: int  # validation pixels included
    validation: int
    folds: int
    test: int
    window: int
    overlap: float  # the share of test windows that share a pixel with a training window
    position_only_oa: float  # from giving each test pixel its nearest training pixel's label
    within_field: list[int]  # classes tested on a field that they were also trained on
    scattered: bool = False  # the labels are points rather than fields
    suggested: int = 0  # labelled pixels that `suggest` picked, which train and never score
    seen: int = 0  # the same, of those that the study of `search.start_from` saw


class Finalist(BaseModel):
    """The best of a group: one trial, or a blend of several."""

    trial: int  # the best member, whose `params` and `epoch` these are
    params: dict[str, Any]
    epoch: int
    members: list[int]
    validation: dict[str, float]
    costs: dict[str, float]
    blend: Blend | None = None  # of the members; in format 1 they are averaged, uncalibrated

    @property
    def key(self) -> str:
        return digest(np.array(self.members), *([repr(self.blend)] if self.blend else []))


class Baseline(BaseModel):
    """The untuned first trial, and what the winner gains on it over the same validation pixels."""

    trial: int
    params: dict[str, Any]
    validation: dict[str, float]
    gain: float  # in OA
    noise: float  # half the width of the gain's 95% interval, taking whole fields as the sample
    fields: int  # how many of equal size the validation pixels are worth
    exceeds_noise: bool
    rivals: int = 0  # the other trials of its group


class Tested(BaseModel):
    """A group's finalist, refitted and tested."""

    group: int
    label: dict[str, Any]
    repeat: int
    finalist: Finalist
    test: Scores
    window: int
    size: int  # numbers in the model: a network's parameters
    train_seconds: float
    test_seconds: float
    mapped: dict[int, float] = {}  # each class's share of the map
    factors: tuple[float, ...] = ()  # that correct the classes' odds, beyond the finalist's own
    # Of a comparison's rows; unknown in format 1:
    overlap: float | None = None  # as in `SplitSummary`, for this window and split
    trials: int | None = None  # of its group
    searched: list[str] | None = None  # those of the finalist's `params` that its space left open


class Standing(BaseModel):
    """A row of a comparison against the best row, in test OA over the repeats."""

    label: dict[str, Any]
    mark: Literal["best", "tied", "worse", "untested"]
    gap: float | None = None  # its OA less the best's
    noise: float | None = None  # half the width of that one gap's 95% interval, taking whole fields as the sample
    p: float | None = None  # corrected for the number of rows, and for picking the best
    fields: float | None = None  # how many of equal size the test pixels are worth


class Change(BaseModel):
    """A result against that of earlier labels, on the unchanged ones that both held out."""

    study: str  # the earlier one
    added: int  # labelled pixels, as are the next three
    corrected: int
    removed: int
    pixels: int  # that are compared
    fields: int  # or points, that those lie in
    before: float  # OA
    after: float
    gain: float
    interval: tuple[float, float]  # of the gain: 95%, with fields as the sample
    verdict: Literal["better", "worse", "unclear"]
    also_changed: list[str]  # of data, space, search settings and budget


class Distillation(BaseModel):
    """A small model that was taught the winning blend's map, checked against it on a sample of the scene."""

    kept: bool  # whether it is the registered model
    agreement: float  # the share of pixels that get the same class
    loss: float  # of OA, as far as the blend's calibrated probabilities tell


class Promotion(BaseModel):
    version: int
    alias: str  # champion, challenger, or empty
    reason: str


class Result(BaseModel):
    format: int = FORMAT
    name: str
    study: str
    workspace: str
    objectives: list[str]
    trials: Counts
    search_seconds: float
    best: Finalist
    baseline: Baseline | None = None
    test: Scores
    change: Change | None = None  # whether new labels helped
    times_tested: int  # how many models this workspace has scored on this test set
    final_fit: str  # `all`: the registered model was refitted on every label after the test
    fitted_on: int | None = None  # the labelled pixels behind the registered model; unknown in format 1
    distillation: Distillation | None = None
    mapping_seconds: float | None = None  # that the scene should take on the machine that ran the search
    mapped: dict[int, float] = {}  # each class's share of the map
    split: SplitSummary
    model: str = ""  # models:/NAME/VERSION
    promotion: Promotion | None = None
    address: str = ""  # of its page in the MLflow UI
    comparison: list[Tested] = []  # every group and repeat, if there are several
    standings: list[Standing] = []  # one for each of its rows, if there are several; none in format 1
    pareto: list[Finalist] = []  # with several objectives: the front, best score first
    notes: list[str] = []
    advice: list[str] = []  # what limited the search
    history: list[Trial] = Field(default=[], exclude=True, repr=False)

    @property
    def refitted(self) -> bool:
        """Whether the registered model is another than the one that was tested."""
        return self.final_fit == "all" and self.split.protocol != "nested"
