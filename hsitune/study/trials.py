"""One trial, as the study keeps it."""

from collections.abc import Container
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from hsitune.methods.base import STAGES
from hsitune.pipeline.pipeline import Pipeline
from hsitune.pipeline.validation import COSTS, Progress

State = Literal["running", "complete", "pruned", "failed"]


class Heat(NamedTuple):
    """Successive trials of a group, whose networks compete to be trained to the end."""

    first: int  # its place among the group's trials
    size: int
    finalists: int  # at the least


class Trial(BaseModel):
    number: int
    group: int
    block: int
    params: dict[str, Any]
    state: State = "running"
    progress: Progress = Field(default_factory=Progress)
    reason: str = ""  # why it was pruned, or failed
    node: str = ""
    device: str = ""  # "cpu", or the GPU's name
    started: float = 0.0  # Unix time
    seconds: float = 0.0
    clock: float = 0.0  # seconds of searching when it ended
    blind: int | None = None  # if scores steered its proposal: the one fold whose scores did not
    heat: Heat | None = None
    paused: bool = False  # it counts as running, but holds no worker

    @property
    def scores(self) -> dict[str, float]:
        return self.progress.scores

    @property
    def stages(self) -> str:
        return stage_names(self.params)

    @property
    def methods(self) -> tuple[str, ...]:
        """By stage."""
        return tuple(self.params[stage] for stage in STAGES)

    def with_scores(self, scores: dict[str, float]) -> "Trial":
        return self.model_copy(update={"progress": replace(self.progress, scores=scores)})

    def loss(self, without: int | None = None) -> float:
        """The calibrated Brier score, less one fold's part."""
        losses = self.progress.losses or [self.scores["brier"]]  # format 1 has only the plain score
        return sum(loss for fold, loss in enumerate(losses) if fold != without)

    def objectives(self, names: list[str]) -> tuple[float, ...]:
        """Higher is better, so costs are negated."""
        return tuple(-self.progress.costs[name] if name in COSTS else self.scores[name] for name in names)

    def rank(self, names: list[str]) -> tuple[float, ...]:
        """Higher is better. Ties go to the lower Brier score, then to the earlier trial."""
        return *self.objectives(names), -self.scores["brier"], -self.number


def ranked(trials: list[Trial], objectives: list[str]) -> list[Trial]:
    """The complete trials, best first. If time ran out before any was complete, those that have a score."""
    eligible = [trial for trial in trials if trial.state == "complete"]
    eligible = eligible or [trial for trial in trials if trial.state == "pruned" and trial.scores]
    return sorted(eligible, key=lambda trial: trial.rank(objectives), reverse=True)


def stage_names(params: dict[str, Any]) -> str:
    """Such as `mnf > svm`."""
    return " > ".join(params[stage] for stage in STAGES if params[stage] != "none")


def describe(params: dict[str, Any], fixed: Container[tuple[str, str, str]] = ()) -> str:
    """The stages with the parameters that are neither defaults nor `fixed`, such as `mnf(n_bands=20) > svm`."""
    parts = []
    for method in Pipeline.of(params).stages:
        changed = {
            key: value
            for key, value in method.params.items()
            if value != method.parameters[key].default and (method.stage, method.name, key) not in fixed
        }
        text = ", ".join(
            f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}" for key, value in changed.items()
        )
        if method.name != "none":
            parts.append(f"{method.name}({text})" if text else method.name)
    return " > ".join(parts)
