"""Which trial gets which kind of worker, and what becomes of one whose worker is lost. It knows nothing of Tune."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Protocol

from hsitune.cluster.connection import Cluster
from hsitune.cluster.resources import RETRIES, Request, slots_for
from hsitune.cluster.worker import Attempt, Job, Order, Report
from hsitune.pipeline.pipeline import Pipeline
from hsitune.spec.schema import Resources
from hsitune.study.trials import State, Trial

LOOK_SECONDS = 1.0  # between looks at the cluster's nodes
PATIENCE = 30.0  # seconds with no trial running, after which the user is told
MOST_LOSSES = 10  # of one trial, even if a node went each time: the trial may be what brings nodes down


class Search(Protocol):
    """What decides on trials."""

    slots: int  # this and `gpus` are set as the cluster changes
    gpus: float
    wants_gpu: bool
    running: dict[int, Trial]  # by number, from `next_trial` until they end or pause

    @property
    def has_work(self) -> bool: ...

    @property
    def overdue(self) -> bool: ...

    def next_trial(self, cpu_only: bool) -> Trial | None: ...

    def order(self, trial: Trial, request: Request) -> Order: ...

    def started(self, trial: Trial) -> None: ...

    def report(self, trial: Trial, report: Report) -> None: ...

    def end(self, trial: Trial, state: State, reason: str) -> None: ...

    def cut_short(self) -> None: ...


class Dispatcher:
    """Hands out an attempt for each free slot.

    A worker keeps its kind for good, so none is ended to make room for another. A worker with a GPU also takes
    classical trials when there is no plain one for them.
    """

    def __init__(
        self, search: Search, job: Job, cluster: Cluster, asked: Resources, say: Callable[[str], None]
    ) -> None:
        self.search, self.job, self.cluster, self.asked, self.say = search, job, cluster, asked, say
        self.waiting: list[tuple[Trial, bool]] = []  # for a slot, and whether each could use a GPU
        self.busy: Counter[Request] = Counter()
        self.workers: Counter[Request] = Counter()  # busy or idle
        self.reusing: set[int] = set()  # trials that have yet to start on a worker that was idle, and may have died
        self.losses: dict[int, list[set[str]]] = defaultdict(list)  # the nodes that were there at each
        self.card_problems: set[str] = set()  # "" if a card has worked
        self._looked = self._worked = time.monotonic()
        self._count_slots()

    @property
    def finished(self) -> bool:
        return not self.search.running and not self.search.has_work

    def _count_slots(self) -> None:
        nodes, wants_gpu = self.cluster.nodes, self.search.wants_gpu
        self.present = slots_for(nodes, self.asked, wants_gpu)
        self.best, self.plain = next(iter(self.present)), self.cluster.request(self.asked, False)
        # Trials that wait for a worker are what asks an autoscaler for nodes, and they end with the driver.
        self.slots = {
            slot: max(2 * count, 2) if self.cluster.grows else max(count, 1 if slot == self.best else 0)
            for slot, count in self.present.items()
        }
        self.search.slots = sum(self.slots.values())
        self.search.gpus = 0 if self.cluster.cards_fail else self.cluster.gpus

    def lost_nodes(self, pending: int) -> bool:
        """Now and then, look at the cluster. `pending` counts the attempts that have no worker yet."""
        if (now := time.monotonic()) - self._looked < LOOK_SECONDS:
            return False
        self._looked, before = now, set(self.cluster.nodes)
        self.cluster.refresh()
        self._count_slots()
        if self.busy.total() > pending:
            self._worked = now
        elif now - self._worked > PATIENCE:
            self._worked = math.inf
            self.say(f"Waiting for a worker with {self.best.cpu:g} CPU and {self.best.gpu:g} GPU free.")
        return bool(before - set(self.cluster.nodes))

    def _slot(self, uses_gpu: bool) -> Request | None:
        best, plain, busy = self.best, self.plain, self.busy
        if (uses_gpu and not self.cluster.cards_fail) or best == plain:
            return best if busy[best] < self.slots[best] else None
        # Workers with a GPU are started first, lest plain ones take all the CPUs beside the cards.
        if self.workers[best] < self.present[best]:
            return best
        choices = (plain, self.present), (best, self.present), (plain, self.slots), (best, self.slots)
        return next((slot for slot, room in choices if busy[slot] < room[slot]), None)

    def next_attempt(self) -> Attempt | None:
        while not (ready := next((entry for entry in self.waiting if self._slot(entry[1])), None)):
            if len(self.waiting) >= self.search.slots or not (self._slot(True) or self._slot(False)):
                return None
            if not (trial := self.search.next_trial(cpu_only=not self._slot(True))):
                return None
            self._queue(trial)
        self.waiting.remove(ready)
        trial, uses_gpu = ready
        slot = self._slot(uses_gpu)
        assert slot
        self.busy[slot] += 1
        if self.busy[slot] > self.workers[slot]:
            self.workers[slot] += 1
        else:
            self.reusing.add(trial.number)
        return Attempt(self.search.order(trial, slot if uses_gpu else self.plain), slot)

    def _queue(self, trial: Trial) -> None:
        self.waiting.append((trial, Pipeline.of(trial.params).uses_gpu))
        self.waiting.sort(key=lambda entry: entry[0].number)

    def started(self, attempt: Attempt) -> None:
        self.reusing.discard(attempt.order.number)
        self.search.started(self.search.running[attempt.order.number])

    def report(self, attempt: Attempt, report: Report) -> bool:
        """Whether the attempt is to go on."""
        trial = self.search.running[attempt.order.number]
        if attempt.order.request.gpu and report.card_problem not in self.card_problems:
            self._note_card(trial, report.card_problem)
        self.search.report(trial, report)
        if not (goes_on := trial.state == "running" and not report.paused):
            self.busy[attempt.slot] -= 1
        return goes_on

    def _note_card(self, trial: Trial, problem: str) -> None:
        """While no card has worked, networks may have any CPU, and not only those beside a card."""
        self.card_problems.add(problem)
        self.cluster.cards_fail = "" not in self.card_problems
        self._count_slots()
        if problem:
            self.say(f"Trial {trial.number}'s GPU cannot be used, so networks run on CPUs in its place. {problem}")

    def lost(self, attempt: Attempt, error: Exception | None) -> None:
        """Try again, from the last checkpoint. Only deaths that no lost node explains count against a trial."""
        self.busy[attempt.slot] -= 1
        self.workers[attempt.slot] -= 1
        trial = self.search.running[attempt.order.number]
        self.job.store.acting_for(trial.number).release(keep_checkpoint=True)
        if trial.number in self.reusing:
            self.reusing.remove(trial.number)
            error = None
        losses, alive = self.losses[trial.number], {node.id for node in self.cluster.nodes}
        if error:
            losses.append(alive)
        if error and (sum(nodes <= alive for nodes in losses) > RETRIES or len(losses) > MOST_LOSSES):
            reason = f"Its worker died {len(losses)} times, most likely for lack of memory. {gist(error, 0)}"
            self.search.end(trial, "failed", reason)
        else:
            self._queue(trial)


def gist(error: Exception, line: int) -> str:
    return str(error).strip().splitlines()[line][:500].rstrip(".") + "."
