"""Everything that a report is drawn from."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hsitune.pipeline.model import Model
from hsitune.report.html.embedding import Embedding
from hsitune.report.html.full_map import DrawnMap
from hsitune.study.preview import Preview
from hsitune.study.result import Result
from hsitune.study.trials import Trial, ranked
from hsitune.study.views import Views

SCORE_NAMES = {"oa": "OA", "aa": "AA", "kappa": "kappa", "f1": "F1"}


def is_numeric(values: Collection[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def spans_decades(values: Collection[float]) -> bool:
    """Whether they read best on a log scale."""
    return 0 < 20 * min(values) < max(values)


def choice_name(trial: Trial, key: str) -> str:
    """`svm.C` for `model.C`, since another model's parameter of that name is another choice."""
    stage, _, name = key.partition(".")
    return f"{trial.params[stage]}.{name}" if name else stage


@dataclass(eq=False)
class Record:
    folder: Path
    preview: Preview
    trials: list[Trial]
    result: Result | None  # None until the study has finished once
    model: Model | None = None
    importances: dict[str, float] = field(default_factory=dict)
    embedding: Embedding | None = None
    full_map: DrawnMap | None = None
    thorough: bool = False  # with the parts that are too slow for the end of a search
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.preview.spec["name"]

    @property
    def objectives(self) -> list[str]:
        return self.preview.spec["search"]["objective"]

    @property
    def objective(self) -> str:
        return self.objectives[0]

    @property
    def axis(self) -> str:
        return f"validation {SCORE_NAMES[self.objective]} (%)"

    def score(self, trial: Trial) -> float:
        return 100 * trial.scores[self.objective]

    @cached_property
    def views(self) -> Views:
        return Views.read(self.folder, self.result.best) if self.result else Views()

    @property
    def map(self) -> DrawnMap | None:
        """The full one, or else the small one that the search left."""
        if self.full_map or not self.result or self.views.ids is None:
            return self.full_map
        return DrawnMap(self.views.ids, self.views.confidence, self.preview.stride, not self.result.refitted)

    @cached_property
    def scored(self) -> list[Trial]:
        """The ended trials that were scored on the first split, which is the one that decides."""
        ended = [trial for trial in self.trials if trial.state in ("complete", "pruned") and trial.scores]
        return [trial for trial in ended if not self.preview.groups[trial.group]["split"]]

    @cached_property
    def ranking(self) -> list[Trial]:
        return ranked(self.scored, self.objectives)

    @cached_property
    def searched(self) -> dict[str, dict[int, Any]]:
        """Each choice that varied, such as `model` or `svm.C`, with its value by trial number."""
        values: dict[str, dict[int, Any]] = defaultdict(dict)
        for trial in self.scored:
            for key, value in trial.params.items():
                values[choice_name(trial, key)][trial.number] = value
        return {name: taken for name, taken in values.items() if len(set(taken.values())) > 1}
