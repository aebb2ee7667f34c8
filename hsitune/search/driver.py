"""The search's decisions: what to start, what to stop, and when it is over. It knows nothing of Ray."""

import math
import time
from collections.abc import Callable

from hsitune.cluster.resources import Request
from hsitune.cluster.worker import Order, Report
from hsitune.search.journal import Study
from hsitune.search.steering import steering
from hsitune.study.trials import State, Trial

GRACE = 1.0  # seconds for which a trial may overrun, to stop by itself
HOPELESS = 20  # a group is given up once this many trials have all failed


class Driver:
    """A search with no time limit is reproducible: what a trial is shown of the others does not depend on timing.

    The sampler and the pruner then see only trials at least two rounds of workers back, and a trial waits for those
    to end. With a time limit both see everything, and nothing waits.
    """

    def __init__(self, study: Study, on_end: Callable[[Trial], None]) -> None:
        self.study, self.on_end = study, on_end
        plan = study.plan
        self.search = plan.spec.search
        self.limit = (self.search.seconds or math.inf) * self.search.repeats
        self.slots, self.gpus = 1, 0.0
        options = (option for block in plan.space.blocks for stage in block.options.values() for option in stage)
        self.wants_gpu = any(option.method.uses_gpu for option in options)
        self.proposers, self.pruners = zip(*(steering(plan, group, self) for group in plan.groups), strict=True)
        self.groups: list[list[Trial]] = [[] for _ in plan.groups]
        self._spent = [0.0] * len(plan.groups)
        for trial in study.trials:
            self.groups[trial.group].append(trial)
            self._spent[trial.group] += trial.seconds
        self.interrupted = [trial for trial in study.trials if trial.state == "running"]
        self.running: dict[int, Trial] = {}
        self.exhausted: set[int] = set()  # groups whose every setting has been tried
        self.settled: set[int] = set()  # groups whose proposer finds nothing worth starting, until a trial ends
        self._need_gpu: set[int] = set()  # groups with nothing for a spare core, until a trial ends
        self._before = max((trial.clock for trial in study.trials), default=0.0)
        self._began: float | None = None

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
        """Whether a trial may still be started."""
        return bool(self.interrupted) or any(map(self._wants_trial, range(len(self.groups))))

    @property
    def overdue(self) -> bool:
        return (
            self.remaining < -GRACE
            and not self.has_work
            and all(self.has_score(t.group) for t in self.running.values())
        )

    def next_trial(self, cpu_only: bool = False) -> Trial | None:
        """The trial to start now. None while `has_work` means: ask again when one ends.

        `cpu_only` asks for one that needs no GPU. It counts only with a time limit, as it depends on timing.
        """
        trial = self.interrupted.pop(0) if self.interrupted else self._propose(cpu_only and self.limit < math.inf)
        if trial:
            self.running[trial.number] = trial
        return trial

    def _propose(self, cpu_only: bool) -> Trial | None:
        number = len(self.study.trials)
        visible = self._visible(number)
        for group in sorted(filter(self._wants_trial, range(len(self.groups))), key=self._share_used):
            trials, proposer = self.groups[group], self.proposers[group]
            unseen = any(trial.group == group and trial.number < visible for trial in self.running.values())
            if unseen and self.limit == math.inf and (self.pruners[group].compares or proposer.learns(len(trials))):
                return None
            if cpu_only and group in self._need_gpu:
                continue
            if (setting := proposer.propose(trials, visible, cpu_only)) is None:
                finished = self.exhausted if proposer.exhaustive else self.settled
                (self._need_gpu if cpu_only else finished).add(group)
                continue
            trial = Trial(
                number=number,
                group=group,
                block=setting.block,
                params=setting.params,
                started=time.time(),
                blind=setting.blind,
            )
            self.study.start(trial)
            trials.append(trial)
            return trial
        return None

    def _visible(self, number: int) -> int:
        return number - 2 * self.slots + 1 if self.limit == math.inf else len(self.study.trials)

    def _share_used(self, group: int) -> tuple[float, int]:
        if self.limit == math.inf:
            return 0, len(self.groups[group])
        now = time.time()
        running = sum(now - trial.started for trial in self.running.values() if trial.group == group)
        return self._spent[group] + running, len(self.groups[group])

    def order(self, trial: Trial, request: Request) -> Order:
        split, must_score = self.study.plan.groups[trial.group].split, not self.has_score(trial.group)
        may_win = not any(other.state == "complete" for other in self.groups[trial.group])
        return Order(trial.number, trial.params, split, request, self.remaining, must_score, may_win)

    def started(self, trial: Trial) -> None:
        self._began = self._began or time.monotonic()
        trial.started = time.time()

    def report(self, trial: Trial, report: Report) -> None:
        trial.progress, trial.node, trial.device = report.progress, report.node, report.device
        trial.seconds, others = time.time() - trial.started, self.groups[trial.group]
        if report.state != "running":
            self.end(trial, report.state, report.reason)
        elif reason := self.pruners[trial.group].reason_to_stop(trial, others, self._visible(trial.number)):
            self.end(trial, "pruned", reason)

    def end(self, trial: Trial, state: State, reason: str = "") -> None:
        trial.state, trial.reason, trial.seconds, trial.clock = state, reason, time.time() - trial.started, self.clock
        if state == "pruned" and (split := self.study.plan.splits[0]).nested:
            trial.progress.back_to_whole_folds(len(split.folds), self.search.objective[0])
        self.study.end(trial)
        del self.running[trial.number]
        self.settled.discard(trial.group)
        self._need_gpu.discard(trial.group)
        self._spent[trial.group] += trial.seconds
        self.on_end(trial)
