"""The search's decisions: what to start, what to stop, and when it is over. It knows nothing of Ray."""

import math
import time
from collections.abc import Callable
from itertools import chain

from hsitune.cluster.resources import Request
from hsitune.cluster.worker import OUT_OF_TIME, Order, Report
from hsitune.search.halving import Halving, halves
from hsitune.search.journal import Study
from hsitune.search.steering import steering
from hsitune.study.trials import Heat, State, Trial

GRACE = 1.0  # seconds for which a trial may overrun, to stop by itself
HOPELESS = 20  # a group is given up once this many trials have all failed


class Driver:
    """A search with no time limit is reproducible: what a trial is shown of the others does not depend on timing.

    The sampler and the pruner then see only trials at least two rounds of workers back, and a trial waits for those
    to end, or to reach their first rung. With a time limit or `reproducible: false`, nothing waits.

    A trial that is paused at a rung holds no worker. The study has it as running, with its progress.
    """

    def __init__(self, study: Study, on_end: Callable[[Trial], None]) -> None:
        self.study, self.on_end = study, on_end
        plan = study.plan
        self.search = plan.spec.search
        self.limit = (self.search.seconds or math.inf) * self.search.repeats
        self.reproducible = self.search.reproducible and self.limit == math.inf
        self.slots, self.gpus = 1, 0.0
        options = (option for block in plan.space.blocks for stage in block.options.values() for option in stage)
        self.wants_gpu = any(option.method.uses_gpu for option in options)
        self.groups: list[list[Trial]] = [[] for _ in plan.groups]
        self._spent = [0.0] * len(plan.groups)
        for trial in study.trials:
            self.groups[trial.group].append(trial)
            self._spent[trial.group] += trial.seconds
        self.halvings = [
            Halving(plan, group, self, trials) if halves(plan, group) else None
            for group, trials in zip(plan.groups, self.groups, strict=True)
        ]
        parts = (
            steering(plan, group, self, halving) for group, halving in zip(plan.groups, self.halvings, strict=True)
        )
        self.proposers, self.pruners = zip(*parts, strict=True)
        unfinished = [trial for trial in study.trials if trial.state == "running"]
        self.paused = {trial.number: trial for trial in unfinished if trial.paused and self._halving(trial)}
        self.ready = [trial for trial in unfinished if trial.number not in self.paused]  # to go on, before any new one
        self._banked = {trial.number: trial.seconds for trial in unfinished}  # seconds up to each one's last pause
        self.running: dict[int, Trial] = {}
        self.exhausted: set[int] = set()  # groups whose every setting has been tried
        self.settled: set[int] = set()  # groups whose proposer finds nothing worth starting, until a trial ends
        self._need_gpu: set[int] = set()  # groups with nothing for a spare core, until a trial ends
        self._before = max((trial.clock for trial in study.trials), default=0.0)
        self._began: float | None = None
        self._review_all()

    @property
    def clock(self) -> float:
        """Seconds of searching, over every attempt. Waiting for the first worker does not count."""
        return self._before + (time.monotonic() - self._began if self._began else 0)

    @property
    def remaining(self) -> float:
        return self.limit - self.clock

    def has_score(self, group: int) -> bool:
        return any(trial.scores and trial.state != "failed" for trial in self.groups[group])

    def _wants_trial(self, group: int) -> bool:
        trials = self.groups[group]
        if group in self.exhausted or group in self.settled or len(trials) >= (self.search.trials or math.inf):
            return False
        if len(trials) >= HOPELESS and all(trial.state == "failed" for trial in trials):
            return False
        return self.remaining > 0 or not any(trial.scores or trial.state == "running" for trial in trials)

    @property
    def has_work(self) -> bool:
        """Whether a trial may still be started, or resumed."""
        return bool(self.ready or self.paused) or any(map(self._wants_trial, range(len(self.groups))))

    @property
    def overdue(self) -> bool:
        return (
            self.remaining < -GRACE
            and all(trial.paused for trial in self.ready)
            and not any(map(self._wants_trial, range(len(self.groups))))
            and all(self.has_score(trial.group) for trial in self.running.values())
        )

    def next_trial(self, cpu_only: bool = False) -> Trial | None:
        """The trial to start now. None while `has_work` means: ask again when one ends.

        `cpu_only` asks for one that needs no GPU. A reproducible search ignores it, as it depends on timing.
        """
        if self.remaining <= 0:
            self._end_waiting()
        trial = None if self.ready else self._propose(cpu_only and not self.reproducible)
        if trial := trial or (self.ready.pop(0) if self.ready else None):
            self.running[trial.number], trial.paused = trial, False
            trial.started = time.time() - self._banked.get(trial.number, 0)
        return trial

    def _propose(self, cpu_only: bool) -> Trial | None:
        number = len(self.study.trials)
        visible = self._visible(number)
        for group in sorted(filter(self._wants_trial, range(len(self.groups))), key=self._share_used):
            trials, proposer = self.groups[group], self.proposers[group]
            if self.reproducible and self._must_wait(group, visible):
                return None
            if cpu_only and group in self._need_gpu:
                continue
            if (setting := proposer.propose(trials, visible, cpu_only)) is None:
                finished = self.exhausted if proposer.exhaustive else self.settled
                (self._need_gpu if cpu_only else finished).add(group)
                self._review_all()  # its last heat will not fill
                continue
            halving = self.halvings[group]
            trial = Trial(
                number=number,
                group=group,
                block=setting.block,
                params=setting.params,
                started=time.time(),
                blind=setting.blind,
                heat=halving.heat() if halving else None,
            )
            self.study.start(trial)
            trials.append(trial)
            if halving:
                halving.enter(trial)
                self._review(group, trial.heat)  # one rival fewer is to come, if this is no network
            return trial
        return None

    def _must_wait(self, group: int, visible: int) -> bool:
        """Whether a trial that the next one is to be shown has yet to get far enough."""
        learns, compares = self.proposers[group].learns(len(self.groups[group])), self.pruners[group].compares
        return any(
            learns and halving.awaited(trial) if (halving := self._halving(trial)) else learns or compares
            for trial in chain(self.running.values(), self.paused.values())
            if trial.group == group and trial.number < visible
        )

    def _visible(self, number: int) -> int:
        return number - 2 * self.slots + 1 if self.reproducible else len(self.study.trials)

    def _share_used(self, group: int) -> tuple[float, int]:
        if self.limit == math.inf:
            return 0, len(self.groups[group])
        now = time.time()
        running = sum(
            now - trial.started - self._banked.get(trial.number, 0)
            for trial in self.running.values()
            if trial.group == group
        )
        return self._spent[group] + running, len(self.groups[group])

    def order(self, trial: Trial, request: Request) -> Order:
        split, must_score = self.study.plan.groups[trial.group].split, not self.has_score(trial.group)
        may_win = not any(other.state == "complete" for other in self.groups[trial.group])
        until = halving.until(trial) if (halving := self._halving(trial)) else math.inf
        return Order(trial.number, trial.params, split, request, self.remaining, must_score, may_win, until)

    def started(self, trial: Trial) -> None:
        self._began = self._began or time.monotonic()
        trial.started = time.time() - self._banked.get(trial.number, 0)

    def report(self, trial: Trial, report: Report) -> None:
        trial.progress, trial.node, trial.device = report.progress, report.node, report.device
        trial.seconds, others = time.time() - trial.started, self.groups[trial.group]
        at_rung = (halving := self._halving(trial)) and halving.note(trial)
        if report.state != "running":
            self.end(trial, report.state, report.reason)
        elif report.paused:
            self._pause(trial)
        elif at_rung:
            self._review(trial.group, trial.heat, trial)
        elif not halving and (
            reason := self.pruners[trial.group].reason_to_stop(trial, others, self._visible(trial.number))
        ):
            self.end(trial, "pruned", reason)

    def end(self, trial: Trial, state: State, reason: str = "") -> None:
        self._close(trial, state, reason)
        self._review(trial.group, trial.heat)

    def _close(self, trial: Trial, state: State, reason: str) -> None:
        if self.running.pop(trial.number, None):
            trial.seconds = time.time() - trial.started
        trial.state, trial.reason, trial.clock, trial.paused = state, reason, self.clock, False
        if state == "pruned" and (split := self.study.plan.splits[0]).nested:
            trial.progress.back_to_whole_folds(len(split.folds), self.search.objective[0])
        self.study.end(trial)
        self.paused.pop(trial.number, None)
        self.settled.discard(trial.group)
        self._need_gpu.discard(trial.group)
        self._spent[trial.group] += trial.seconds - self._banked.pop(trial.number, 0)
        self.on_end(trial)

    def _halving(self, trial: Trial) -> Halving | None:
        halving = self.halvings[trial.group]
        return halving if halving and trial.number in halving.runners else None

    def _pause(self, trial: Trial) -> None:
        self._spent[trial.group] += trial.seconds - self._banked.get(trial.number, 0)
        trial.paused, trial.clock, self._banked[trial.number] = True, self.clock, trial.seconds
        self.study.save(trial)
        self.paused[trial.number] = self.running.pop(trial.number)
        self._review(trial.group, trial.heat)

    def _review(self, group: int, heat: Heat | None, arriving: Trial | None = None) -> None:
        """Act on a heat's verdicts. One that is `arriving` at a rung may be stopped before it saves its weights."""
        if not (heat and (halving := self.halvings[group])):
            return
        judged = self.paused.keys() | ({arriving.number} if arriving else set())
        # Verdicts come rung by rung, so that each rung's allow for the trials just stopped at the one before.
        for trial, reason in halving.verdicts(heat, judged, self._wants_trial(group)):
            if reason:
                self._close(trial, "pruned", reason)
            elif trial is not arriving:
                self.ready.append(self.paused.pop(trial.number))

    def _review_all(self) -> None:
        for group, heat in dict.fromkeys((trial.group, trial.heat) for trial in self.paused.values()):
            self._review(group, heat)

    def cut_short(self) -> None:
        """End every trial that has not ended, as the search is overdue."""
        for trial in list(self.running.values()):
            self._close(trial, "pruned", OUT_OF_TIME)
        self._end_waiting()

    def _end_waiting(self) -> None:
        """When time is up, a trial that waits to go on keeps the score that it has."""
        waiting = [*self.paused.values(), *(trial for trial in self.ready if trial.paused)]
        self.ready = [trial for trial in self.ready if not trial.paused]
        for trial in waiting:
            self._close(trial, "pruned", OUT_OF_TIME)
