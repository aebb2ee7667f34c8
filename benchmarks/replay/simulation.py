"""Searches on recorded curves, by workers that only move a clock on."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from benchmarks.replay.problem import EPOCHS, nearest
from benchmarks.replay.record import COLUMNS, CURVES
from benchmarks.replay.rivals import Rival
from hsitune.cluster.connection import Cluster
from hsitune.cluster.dispatcher import Dispatcher
from hsitune.cluster.resources import Node
from hsitune.cluster.worker import Attempt, Report
from hsitune.pipeline.pipeline import Params
from hsitune.pipeline.validation import Progress
from hsitune.search.driver import Driver
from hsitune.spec.plan import Plan
from hsitune.study.trials import Trial, ranked


class Outcome(NamedTuple):
    epochs: float
    validation: float  # of the setting that validation chose
    test: float
    seconds: float  # on the clock
    idle: float  # the share of the workers' time, until the last trial starts


class Curves:
    def __init__(self, scene: str) -> None:
        with np.load(CURVES / f"{scene}.npz") as stored:
            self.columns = {name: stored[name].astype(float) for name in COLUMNS}
        self.columns["best"] = np.maximum.accumulate(self.columns["oa"], axis=1)

    def of(self, params: Params) -> dict[str, list[float]]:
        return {name: column[nearest(params)].tolist() for name, column in self.columns.items()}


def progress_at(curve: dict[str, list[float]], step: int) -> Progress:
    """As `Validation` would report it."""
    epoch = step - curve["oa"][step - 1 :: -1].index(curve["best"][step - 1])
    scores = {name: curve[name][epoch - 1] for name in ("oa", "brier")}
    return Progress(EPOCHS, epoch, scores, {}, {name: curve[name][:step] for name in ("oa", "brier", "loss", "best")})


class Workers:
    """A job is a generator, which yields the seconds of each epoch that it trains."""

    def __init__(self, slots: int) -> None:
        self.now = 1e-9  # the driver takes a time of 0 for none
        self.slots, self.epochs, self.idle, self._unused = slots, 0, 0.0, 0.0
        self._events: list[tuple[float, int, Iterator[float]]] = []
        self._order = count()

    def run(self, next_job: Callable[[], Any]) -> None:
        """Asks for jobs whenever one ends, until there are none and none runs."""
        while True:
            while job := next_job():
                self._advance(job)
            if not self._events:
                return
            while True:
                self._unused += (self.slots - len(self._events)) * (self._events[0][0] - self.now)
                self.now, _, job = heapq.heappop(self._events)
                if not self._advance(job):
                    break

    def trial_starts(self) -> None:
        self.idle = self._unused / (self.slots * self.now)

    def _advance(self, job: Iterator[float]) -> bool:
        if (seconds := next(job, None)) is not None:
            self.epochs += 1
            heapq.heappush(self._events, (self.now + seconds, next(self._order), job))
        return seconds is not None

    def outcome(self, curve: dict[str, list[float]], step: int) -> Outcome:
        return Outcome(self.epochs, curve["best"][step - 1], curve["test"][step - 1], self.now, self.idle)


@dataclass
class _Study:
    """One that keeps no journal."""

    plan: Plan
    trials: list[Trial]

    def start(self, trial: Trial) -> None:
        self.trials.append(trial)

    def save(self, trial: Trial) -> None:
        pass

    end = save


def with_search(plan: Plan, **search: Any) -> Plan:
    return replace(plan, spec=plan.spec.model_copy(update={"search": plan.spec.search.model_copy(update=search)}))


def ours(plan: Plan, curves: Curves, slots: int) -> Outcome:
    """The product's own driver and dispatcher take every decision."""
    workers, study = Workers(slots), _Study(plan, [])

    def job(attempt: Attempt) -> Iterator[float]:
        dispatcher.started(attempt)
        curve, step = curves.of(attempt.order.params), study.trials[attempt.order.number].progress.step
        if not step:
            workers.trial_starts()
        while step < attempt.order.until:
            yield curve["seconds"][step]
            step += 1
            report = Report(progress_at(curve, step), "", "complete" if step == EPOCHS else "running")
            if not dispatcher.report(attempt, report):
                return
        dispatcher.report(attempt, replace(report, paused=True))

    clock = SimpleNamespace(time=lambda: workers.now, monotonic=lambda: workers.now)
    with mock.patch("hsitune.search.driver.time", clock):
        driver, cluster = Driver(study, lambda trial: None), Cluster([Node("replay", slots)], False)
        dispatcher = Dispatcher(driver, None, cluster, plan.spec.search.resources, print)
        workers.run(lambda: (attempt := dispatcher.next_attempt()) and job(attempt))
    assert dispatcher.finished
    winner = ranked(study.trials, ["oa"])[0]
    return workers.outcome(curves.of(winner.params), winner.progress.step)


def theirs(rival: Rival, curves: Curves, slots: int, trials: int) -> Outcome:
    """The rival may choose any epoch of any trial, with ties broken as hsitune breaks them."""
    workers, free, numbers = Workers(slots), list(range(slots)), iter(range(trials))
    ended: list[tuple[Trial, dict[str, list[float]]]] = []

    def job(number: int, slot: int) -> Iterator[float]:
        curve = curves.of(params := rival.start(number))
        for step in range(1, EPOCHS + 1):
            yield curve["seconds"][step - 1]
            if not rival.goes_on(number, step, curve["oa"][step - 1]):
                break
        ended.append((Trial(number=number, group=0, block=0, params=params, progress=progress_at(curve, step)), curve))
        free.append(slot)

    workers.run(lambda: free and (number := next(numbers, None)) is not None and job(number, free.pop()))
    winner, curve = max(ended, key=lambda pair: pair[0].rank(["oa"]))
    return workers.outcome(curve, winner.progress.step)
