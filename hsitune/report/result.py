"""What `hsitune.run` returns and `--json` prints. Scores are fractions."""

from typing import Any

from pydantic import BaseModel, Field

from hsitune.report.scores import Scores
from hsitune.report.trials import Trial

FORMAT = 1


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


class Finalist(BaseModel):
    """The best of a group: one trial, or the mean of several."""

    trial: int  # the best member, whose `params` and `epoch` these are
    params: dict[str, Any]
    epoch: int
    members: list[int]
    validation: dict[str, float]
    costs: dict[str, float]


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


class Promotion(BaseModel):
    version: int
    alias: str  # champion or challenger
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
    test: Scores
    times_tested: int  # how many models this workspace has scored on this test set
    final_fit: str  # `all`: the registered model was refitted on every label after the test
    split: SplitSummary
    model: str = ""  # models:/NAME/VERSION
    promotion: Promotion | None = None
    comparison: list[Tested] = []  # every group and repeat, if there are several
    pareto: list[Finalist] = []  # with several objectives: the front, best score first
    notes: list[str] = []
    history: list[Trial] = Field([], exclude=True, repr=False)
