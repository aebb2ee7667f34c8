"""Ray Tune, steered by the driver. Each call starts a fresh Tune run: the study, not Tune, remembers."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from ray import tune
from ray.exceptions import RuntimeEnvSetupError
from ray.tune.schedulers import FIFOScheduler

from hsitune.cluster.connection import RETRIES, Cluster
from hsitune.cluster.controller import Controller, TuneTrial
from hsitune.cluster.cores import threads
from hsitune.cluster.resources import Request, slots_for
from hsitune.cluster.worker import OUT_OF_TIME, Job, Order
from hsitune.errors import UserError
from hsitune.pipeline.pipeline import Pipeline
from hsitune.search.driver import Driver
from hsitune.spec.schema import Resources
from hsitune.study.trials import Trial

LOOK_SECONDS = 1.0  # between looks at the cluster's nodes
PATIENCE = 30.0  # seconds with no trial running, after which the user is told
MOST_LOSSES = 10  # of one trial, even if a node went each time: the trial may be what brings nodes down


class _Searcher(tune.search.SearchAlgorithm):
    """Hands Tune a trial for each free slot.

    A worker keeps its kind for good, so none is ended to make room for another. A worker with a GPU also takes
    classical trials when there is no plain one for them.
    """

    def __init__(self, driver: Driver, job: Job, cluster: Cluster, asked: Resources) -> None:
        self.driver, self.job, self.cluster, self.asked = driver, job, cluster, asked
        blocks = driver.study.plan.space.blocks
        self.wants_gpu = any(o.method.uses_gpu for b in blocks for options in b.options.values() for o in options)
        self.waiting: list[tuple[Trial, bool]] = []  # for a slot, and whether each could use a GPU
        self.busy: Counter[Request] = Counter()
        self.losses: dict[int, list[set[str]]] = defaultdict(list)  # the nodes that were there at each
        parts = {"search_alg": self, "scheduler": _Scheduler(self), "callbacks": [_Starts(driver)]}
        self.controller = Controller(job, self.lost, **parts)
        self.count_slots()

    def count_slots(self) -> None:
        self.present = slots_for(self.cluster.nodes, self.asked, self.wants_gpu)
        self.best, self.plain = (self.cluster.request(self.asked, gpu) for gpu in (self.wants_gpu, False))
        # Trials that wait for a worker are what asks an autoscaler for nodes, and they end with the driver.
        self.slots = {
            slot: max(2 * count, 2) if self.cluster.grows else max(count, 1 if slot == self.best else 0)
            for slot, count in self.present.items()
        }
        self.driver.slots, self.driver.gpus = sum(self.slots.values()), self.cluster.gpus

    def look_at_nodes(self) -> None:
        before = set(self.cluster.nodes)
        self.cluster.refresh()
        self.count_slots()
        if before - set(self.cluster.nodes):
            self.controller.withdraw_pending()

    def _slot(self, uses_gpu: bool) -> Request | None:
        best, plain, busy = self.best, self.plain, self.busy
        if uses_gpu or best == plain:
            return best if busy[best] < self.slots[best] else None
        # Workers with a GPU are started first, lest plain ones take all the CPUs beside the cards.
        if busy[best] + self.controller.idle(best) < self.present[best]:
            return best
        choices = (plain, self.present), (best, self.present), (plain, self.slots), (best, self.slots)
        return next((slot for slot, room in choices if busy[slot] < room[slot]), None)

    def next_trial(self) -> TuneTrial | None:
        while not (ready := next((entry for entry in self.waiting if self._slot(entry[1])), None)):
            if len(self.waiting) >= self.driver.slots or not (self._slot(True) or self._slot(False)):
                return None
            if not (trial := self.driver.next_trial(cpu_only=not self._slot(True))):
                return None
            self._queue(trial)
        self.waiting.remove(ready)
        trial, uses_gpu = ready
        slot = self._slot(uses_gpu)
        assert slot
        self.busy[slot] += 1
        split, must_score = self.driver.study.plan.groups[trial.group].split, not self.driver.has_score(trial.group)
        request = slot if uses_gpu else self.plain
        may_win = not any(other.state == "complete" for other in self.driver.groups[trial.group])
        order = Order(trial.number, trial.params, split, request, self.driver.remaining, must_score, may_win)
        return TuneTrial(order, slot)

    def _queue(self, trial: Trial) -> None:
        self.waiting.append((trial, Pipeline.of(trial.params).uses_gpu))
        self.waiting.sort(key=lambda entry: entry[0].number)

    def is_finished(self) -> bool:
        return not self.waiting and not self.driver.has_work

    def lost(self, attempt: TuneTrial, error: Exception | None) -> None:
        """Try again, from the last checkpoint. Only deaths that no lost node explains count against a trial."""
        if getattr(error, "actor_init_failed", False) or isinstance(error, RuntimeEnvSetupError):
            raise UserError(
                f"A worker could not start: {_gist(error, -1)} Install hsitune's dependencies on every node."
            ) from error
        self.busy[attempt.slot] -= 1
        trial = self.driver.running[attempt.order.number]
        self.job.store.acting_for(trial.number).release(keep_checkpoint=True)
        losses, alive = self.losses[trial.number], {node.id for node in self.cluster.nodes}
        if error:
            losses.append(alive)
        if sum(nodes <= alive for nodes in losses) > RETRIES or len(losses) > MOST_LOSSES:
            reason = f"Its worker died {len(losses)} times, most likely for lack of memory. {_gist(error, 0)}"
            self.driver.end(trial, "failed", reason)
        else:
            self._queue(trial)


def _gist(error: Exception | None, line: int) -> str:
    return str(error).strip().splitlines()[line][:500].rstrip(".") + "."


class _Scheduler(FIFOScheduler):
    def __init__(self, searcher: _Searcher) -> None:
        super().__init__()
        self.searcher, self.driver = searcher, searcher.driver

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials in order by itself."""

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        ours = self.driver.running[trial.order.number]
        self.driver.report(ours, result["report"])
        if ours.state == "running":
            return self.CONTINUE
        self.searcher.busy[trial.slot] -= 1
        trial.spoils_worker = ours.state == "failed" and "CUDA" in ours.reason  # such an error outlasts its trial
        return self.STOP


class _Starts(tune.Callback):
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self.driver.started(self.driver.running[trial.order.number])


def run_trials(driver: Driver, job: Job, cluster: Cluster, asked: Resources, say: Callable[[str], None]) -> None:
    searcher = _Searcher(driver, job, cluster, asked)
    controller = searcher.controller
    looked = worked = time.monotonic()
    try:
        with threads(1):  # the sampler's; the other cores are the trials'
            while not controller.is_finished() and not driver.overdue:
                controller.step()
                if (now := time.monotonic()) - looked < LOOK_SECONDS:
                    continue
                looked = now
                searcher.look_at_nodes()
                if any(trial.status == trial.RUNNING for trial in controller.get_trials()):
                    worked = now
                elif now - worked > PATIENCE:
                    worked = float("inf")
                    say(f"Waiting for a worker with {searcher.best.cpu:g} CPU and {searcher.best.gpu:g} GPU free.")
    finally:
        controller.close()
    for trial in list(driver.running.values()):
        driver.end(trial, "pruned", OUT_OF_TIME)
