"""What runs in a worker process."""

import io
import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import ray
import safetensors.numpy

from hsitune import cards
from hsitune.cluster.cores import use_threads
from hsitune.cluster.resources import Request
from hsitune.cluster.store import Store, StoreFailed
from hsitune.data.training_set import TrainingSet
from hsitune.kernels.memory import hand_back_memory
from hsitune.methods.base import STAGES
from hsitune.methods.plugins import load_plugin
from hsitune.methods.storage import dump_method, load_method
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.pipeline.validation import Progress, Validation, refit
from hsitune.study.trials import State
from hsitune.training.context import Context, OutOfTime

OUT_OF_TIME = "The search's time ran out."
CHECKPOINT_SECONDS = 15.0

_cache = Cache()


@dataclass
class Report:
    """To the driver, after each step of a trial."""

    progress: Progress
    node: str
    state: State = "running"
    reason: str = ""
    device: str = "cpu"  # or the card's name
    card_problem: str = ""  # why it is not on the GPU that it holds
    paused: bool = False  # its checkpoint is in the store, and the worker is free


@dataclass(frozen=True)
class Job:
    """What the workers of a study share. It holds no test label."""

    sets: list[TrainingSet]
    objective: str
    seed: int
    plugins: list[str]
    store: Store

    def enter(self, owner: object, request: Request, data: int) -> Context:
        for source in self.plugins:
            load_plugin(source)
        _cache.shared = self.store.acting_for(owner)
        return Context(self.seed + self.sets[data].repeat, cards.best_device() if request.gpu else "cpu")


@dataclass(frozen=True)
class Order:
    """One trial."""

    number: int
    params: Params
    split: int
    request: Request
    seconds: float = math.inf  # that are left of the search
    must_score: bool = False  # its first step runs whatever the time, as its group has no score yet
    may_win: bool = False  # even if it is cut short, as its group has no complete trial yet
    until: float = math.inf  # the step after which it pauses


@dataclass(frozen=True)
class Attempt:
    order: Order
    slot: Request  # what its worker holds


def _checkpoint(validation: Validation) -> bytes:
    import torch

    torch.save(validation.snapshot(), buffer := io.BytesIO())
    return buffer.getvalue()


def _restore(validation: Validation, checkpoint: bytes) -> None:
    import torch

    validation.restore(torch.load(io.BytesIO(checkpoint), "cpu", weights_only=True))


def run_trial(job: Job, order: Order) -> Iterator[Report]:
    """Whatever the trial raises becomes its last report, so that it fails alone and the worker lives on."""
    progress, where = Progress(), {"node": ray.get_runtime_context().get_node_id()}
    deadline = time.monotonic() + order.seconds

    def report(state: State = "running", reason: str = "", paused: bool = False) -> Report:
        return Report(progress, state=state, reason=reason, paused=paused, **where)

    def save() -> None:
        job.store.put(checkpoint, _checkpoint(validation))

    def keep(probabilities: np.ndarray) -> None:
        job.store.put(f"predictions-{order.number}", probabilities.astype("<f2").tobytes())

    try:
        use_threads(order.request.cpu)
        if torch := sys.modules.get("torch"):  # a worker imports it only for a trial that needs it
            torch.cuda.empty_cache()  # what the last trial held, for the others on the card
        context = job.enter(order.number, order.request, order.split)
        if order.request.gpu:
            where |= {"device": cards.name(context.device), "card_problem": cards.problem()}
        context.deadline = math.inf if order.must_score else deadline
        validation = Validation(order.params, job.sets[order.split], job.objective, context, _cache)
        checkpoint, saved = f"checkpoint-{order.number}", time.monotonic()
        if validation.progress.steps > 1 and (content := job.store.get(checkpoint)):
            _restore(validation, content)
            progress = validation.progress
            if progress.step >= order.until:  # the driver or the worker was lost just as it paused
                yield report(paused=True)
                return
        for progress in validation:
            context.deadline = deadline
            if progress.step == progress.steps:
                break
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                save()
                saved = time.monotonic()
            if order.may_win and validation.data.nested:
                keep(validation.latest)
            yield report()
            if progress.step >= order.until:  # only now, as most trials are stopped on that report
                save()
                yield report(paused=True)
                return
        keep(validation.probabilities)
        yield report("complete")
    except OutOfTime:
        yield report("pruned", OUT_OF_TIME)
    except StoreFailed:
        raise
    except Exception as error:
        yield report("failed", f"{type(error).__name__}: {error}")


def refit_member(job: Job, key: str, params: Params, epoch: int, data: int, request: Request) -> None:
    """Leave in the store, under `key`, the fitted stages and the seconds that fitting took."""
    start = time.perf_counter()
    context = job.enter(key, request, data)
    try:
        pipeline = refit(params, epoch, job.sets[data], context, _cache)
    finally:
        job.store.acting_for(key).release()
    fitted = {method.stage: np.frombuffer(dump_method(method), np.uint8) for method in pipeline.stages}
    job.store.put(key, safetensors.numpy.save(fitted | {"seconds": np.array([time.perf_counter() - start])}))


def free_memory() -> None:
    """The images that refits in this process have shared, and whatever else it no longer needs."""
    _cache.drop_images()
    hand_back_memory()


def refitted(content: bytes) -> tuple[Pipeline, float]:
    arrays = safetensors.numpy.load(content)
    return Pipeline(*(load_method(arrays[stage].tobytes()) for stage in STAGES)), float(arrays["seconds"][0])
