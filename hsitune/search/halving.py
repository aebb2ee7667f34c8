"""Successive halving of networks: a heat's trials pause at each rung, and its best third go on.

A verdict is given only once no score that is still to come could change it. So it owes nothing to timing, no worker
waits for it, and it follows from what the study has stored.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from hsitune.methods.classifier import Classifier
from hsitune.pipeline.pipeline import Pipeline
from hsitune.pipeline.validation import Progress
from hsitune.spec.plan import Group, Plan
from hsitune.study.trials import Heat, Trial
from hsitune.training.metrics import SCORES

CUT, MOST_RUNGS = 3, 3  # one trial in `CUT` passes a rung, and trains `CUT` times as far
FEWEST_EPOCHS = 8  # of a schedule that has room for the rungs
FEWEST_FINALISTS, AUTO_ENSEMBLE = 2, 4
LARGEST, PER_SLOT = 108, 4  # trials in a heat: at most, and for each worker under a time limit
LAG = 8  # trials that a worker gets through, while another trains a finalist


class Pace(Protocol):
    slots: int
    reproducible: bool


def _resumes(method: type) -> bool:
    return issubclass(method, Classifier) and method.snapshot is not Classifier.snapshot


def _networks(group: Group) -> set[type]:
    return set(filter(_resumes, (option.method for block in group.space.blocks for option in block.options["model"])))


def halves(plan: Plan, group: Group) -> bool:
    search = plan.spec.search
    wanted = search.early_stopping == "halving" and len(search.objective) == 1 and not plan.spec.steered
    return wanted and bool(_networks(group))


def _rung_count(heat: Heat) -> int:
    return sum(heat.size >= heat.finalists * CUT**rung for rung in range(1, MOST_RUNGS + 1))


@dataclass(eq=False)
class _Runner:
    trial: Trial
    steps: list[int]  # of its rungs
    timetable: object
    bye: bool  # the group's first trial, which the winner is compared with, is never stopped
    marks: list[tuple[float, float, int]] = field(default_factory=list)  # at the rungs reached; higher is better

    @cached_property
    def glimpse(self) -> Trial:
        """As if it had been stopped at its first rung."""
        score, brier, _ = self.marks[0]
        progress = Progress(scores=dict.fromkeys(SCORES, score) | {"brier": -brier})
        return self.trial.model_copy(update={"state": "pruned", "progress": progress})


def _judged(
    rivals: list[_Runner], rung: int, unborn: int, fewest: int, judged: set[int]
) -> Iterator[tuple[Trial, str]]:
    """A trial goes on if it would though all who may yet come beat it, and stops if it would though none did."""
    there = sorted((each for each in rivals if len(each.marks) > rung), key=lambda each: each.marks[rung], reverse=True)
    most = len(rivals) + unborn
    quota = max(fewest, round(most / CUT))
    for place, runner in enumerate(there):
        if runner.trial.number not in judged or len(runner.marks) != rung + 1 or runner.bye:
            continue
        if place + most - len(there) < quota:
            yield runner.trial, ""
        elif place >= quota:
            said = f"After step {runner.steps[rung]} it scored {runner.marks[rung][0]:.2%}"
            yield runner.trial, f"{said}, and going on took {there[quota - 1].marks[rung][0]:.2%} or more."


class Halving:
    """Of one group. Trials that cannot pause, or whose heat is too small for a rung, are none of its business."""

    def __init__(self, plan: Plan, group: Group, pace: Pace, trials: list[Trial]) -> None:
        self.search, self.pace, self.trials = plan.spec.search, pace, trials
        self.folds = len(plan.splits[group.split].folds)
        self.finalists = max(FEWEST_FINALISTS, plan.ensemble if isinstance(plan.ensemble, int) else AUTO_ENSEMBLE)
        self.networks = len(_networks(group))
        self.heats: dict[Heat, list[_Runner]] = {}
        self.runners: dict[int, _Runner] = {}
        for trial in trials:
            self.enter(trial)

    def heat(self) -> Heat:
        """That of the next trial."""
        first = len(self.trials)
        if first and (last := self.trials[-1].heat) and first < last.first + last.size:
            return last
        left, heats = (self.search.trials or math.inf) - first, 1
        if self.search.seconds:  # a heat that the clock cuts short is wasted, so they are small, the first ones most
            size = min(left, 2 * first + CUT, max(CUT**MOST_RUNGS, PER_SLOT * self.pace.slots), LARGEST)
        else:
            size = left / (heats := math.ceil(left / LARGEST))
        wanted = self.finalists - sum(min(heat.finalists, heat.size) for heat in self.heats)
        return Heat(first, math.ceil(size), max(1, math.ceil(wanted / heats)))

    def enter(self, trial: Trial) -> None:
        if not trial.heat:
            return
        heat, model = self.heats.setdefault(trial.heat, []), Pipeline.of(trial.params).model
        if (count := _rung_count(trial.heat)) and _resumes(type(model)) and model.steps >= FEWEST_EPOCHS:
            heat.append(_Runner(trial, self._rungs(model.steps, count), model.timetable, trial is self.trials[0]))
            self.runners[trial.number] = heat[-1]
            self.note(trial)

    def _rungs(self, epochs: int, count: int) -> list[int]:
        """Each fold starts again from the first epoch, so past the first fold a rung lies at a fold's end."""
        steps = [0]
        for rung in range(count, 0, -1):
            step = self.folds * epochs / CUT**rung
            steps.append(max(steps[-1] + 1, round(step) if step < epochs else epochs * round(step / epochs)))
        return steps[1:]

    def note(self, trial: Trial) -> bool:
        """Take in a trial's progress. Whether it has reached a rung."""
        runner, curves = self.runners[trial.number], trial.progress.curves
        reached = [step for step in runner.steps[len(runner.marks) :] if step <= trial.progress.step]
        runner.marks += [(curves["best"][step - 1], -curves["brier"][step - 1], -trial.number) for step in reached]
        return bool(reached)

    def until(self, trial: Trial) -> float:
        """The step after which it is to pause."""
        runner = self.runners.get(trial.number)
        return math.inf if not runner or runner.bye else [*runner.steps, math.inf][len(runner.marks)]

    def verdicts(self, heat: Heat, judged: set[int], more: bool) -> Iterator[tuple[Trial, str]]:
        """Those trials at a rung whose fate is certain, each with why it stops, or with nothing if it goes on.

        `more` says whether the group will start more trials.
        """
        unborn, rungs = max(0, heat.first + heat.size - len(self.trials)) if more else 0, _rung_count(heat)
        for rung in range(rungs):
            # Some networks start slowly, so only at the last rung does one meet the others.
            last, fields = rung + 1 == rungs, dict[object, list[_Runner]]()
            for runner in self.heats[heat]:
                if len(runner.marks) > rung or runner.trial.state == "running":
                    fields.setdefault(last or runner.timetable, []).append(runner)
            fewest = heat.finalists if last else math.ceil(heat.finalists / self.networks)
            for rivals in fields.values():
                yield from _judged(rivals, rung, unborn, fewest, judged)

    def _disclosed(self, trial: Trial) -> bool:
        """Whether its heat lies so far back that waiting for its end should keep no worker idle."""
        assert trial.heat
        back = len(self.trials) - trial.heat.first - trial.heat.size
        return not self.pace.reproducible or back >= LAG * self.pace.slots

    def awaited(self, trial: Trial) -> bool:
        """Whether what the sampler is to be shown of an unfinished trial is still to come."""
        return not (runner := self.runners.get(trial.number)) or not runner.marks or self._disclosed(trial)

    def glimpse(self, trial: Trial) -> Trial | None:
        """What the sampler is shown in its place, until it has ended and is disclosed: its first rung."""
        runner = self.runners.get(trial.number)
        if not runner or not runner.marks or (trial.state != "running" and self._disclosed(trial)):
            return None
        return runner.glimpse
