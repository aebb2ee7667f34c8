"""Ray Tune's controller, fitted to a search whose memory is the study. All use of Tune's private parts is here.

Stock Tune snapshots and keeps every trial, needs a folder that all nodes see, ends a worker that is idle for a moment,
and fails on a worker that dies while idle or is killed for memory.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.air.execution.resources.placement_group import PlacementGroupResourceManager
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.execution.tune_controller import TuneController
from ray.tune.experiment import Trial

from hsitune.cluster.resources import Request
from hsitune.cluster.trainable import NoStorage, TrialActor
from hsitune.cluster.worker import Job, Order

UNLIMITED = 10**6


def _placement(slot: Request) -> tune.PlacementGroupFactory:
    return tune.PlacementGroupFactory([{"CPU": slot.cpu, "GPU": slot.gpu}])


class TuneTrial(Trial):
    """One attempt at an order, on a worker that holds `slot`."""

    def __init__(self, order: Order, slot: Request) -> None:
        super().__init__(
            "hsitune",
            config={"order": order},
            storage=NoStorage(),  # type: ignore[arg-type]
            placement_group_factory=_placement(slot),
            stub=True,
            _setup_default_resource=False,
        )
        self.order, self.slot = order, slot
        self.spoils_worker = False

    def get_trainable_cls(self) -> type:
        return TrialActor

    def init_local_path(self) -> None:
        """A trial has no folder."""

    def set_ray_actor(self, ray_actor: Any) -> None:
        self.temporary_state.ray_actor = ray_actor  # without the stock call for the worker's host name


class _Workers(RayActorManager):
    def _actor_task_failed(self, tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):  # such as Ray's kill for memory
            exception = RayActorError(error_msg=f"{type(exception).__name__}: {exception}")
        super()._actor_task_failed(tracked_actor_task, exception)


class Controller(TuneController):
    """`on_lost` gets each attempt that has to be made again, with the error if it may itself be the cause."""

    def __init__(self, job: Job, on_lost: Callable[[TuneTrial, Exception | None], None], **parts: Any) -> None:
        super().__init__(reuse_actors=True, **parts)
        self._on_lost = on_lost
        self._actor_manager = _Workers(PlacementGroupResourceManager())
        # The stock class has a runtime environment, which costs an agent and a second start of Python.
        worker = ray.remote(tune.with_parameters(TrialActor, job=job))
        self._class_cache = SimpleNamespace(get=lambda _: worker)  # type: ignore[assignment]
        self._insufficient_resources_manager = SimpleNamespace(on_no_available_trials=lambda _: None)  # type: ignore[assignment]
        self._max_pending_trials = UNLIMITED  # the searcher counts slots
        self._fail_fast = self.RAISE  # type: ignore[assignment]  # the driver's own errors come out as they are
        self._kept: set[Request] = set()

    def idle(self, slot: Request) -> int:
        return len(self._actor_cache._cached_objects.get(_placement(slot), ()))

    def withdraw_pending(self) -> None:
        """Give back the attempts that wait for a new worker: its node may be gone."""
        for trial in self._pending_trials - self._resetting_trials:
            if actor := self._trial_to_actor.get(trial):
                self._actor_manager.remove_actor(actor, kill=True)
                self._actor_stopped(actor)
            self._lose(trial, None)

    def close(self) -> None:
        self._actor_manager.cleanup()

    def add_trial(self, trial: Any) -> None:
        if trial.slot not in self._kept:  # keep idle workers, as a new one costs seconds of imports
            self._kept.add(trial.slot)
            self._actor_cache.increase_max(_placement(trial.slot), UNLIMITED)
        super().add_trial(trial)

    def on_step_begin(self) -> None:
        """Forget the trials that have ended, so that a step takes as long late in a search as early."""
        if self._stopped_trials or self._failed_trials:
            self._trials = [trial for trial in self._trials if not trial.is_finished()]
            self._live_trials = set(self._trials)
            self._stopped_trials.clear()
            self._failed_trials.clear()

    def checkpoint(self, force: bool = False, wait: bool = False) -> None:
        """The study holds all state."""

    def _mark_trial_to_checkpoint(self, trial: Trial) -> None:
        """The study holds all state."""

    def _maybe_update_trial_queue(self) -> None:
        while self._update_trial_queue():  # without the stock sleep
            pass

    def _maybe_reuse_cached_actor(self, trial: Trial) -> bool:
        # Stock Tune would end a worker that is still importing, whenever another falls idle first.
        starting = trial in self._trial_to_actor and self._actor_manager.is_actor_started(self._trial_to_actor[trial])
        return (not starting or trial in self._resetting_trials) and super()._maybe_reuse_cached_actor(trial)

    def _maybe_cache_trial_actor(self, trial: Any) -> bool:
        return not trial.spoils_worker and super()._maybe_cache_trial_actor(trial)

    def _actor_failed(self, tracked_actor: Any, exception: Exception) -> None:
        trial = self._actor_to_trial.get(tracked_actor)
        self._actor_stopped(tracked_actor)
        if trial:
            self._lose(trial, None if trial in self._resetting_trials else exception)

    def _trial_task_failure(self, trial: Trial, exception: Exception) -> None:
        """A trial reports its own errors, and a death goes to `_actor_failed`. Anything else ends the search."""
        if not isinstance(exception, RayActorError):
            raise getattr(exception, "cause", exception)

    def _lose(self, trial: Any, error: Exception | None) -> None:
        if trial in self._staged_trials:
            self._unstage_trial_with_resources(trial)
        self._resetting_trials.discard(trial)
        self._set_trial_status(trial, Trial.ERROR)
        self._on_lost(trial, error)
