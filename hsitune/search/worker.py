"""What runs in a worker process."""

import io
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import ray
import torch
from threadpoolctl import threadpool_limits

from hsitune.data.training_set import TrainingSet
from hsitune.methods.plugins import load_plugin
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model, Tile
from hsitune.pipeline.pipeline import Params
from hsitune.pipeline.storage import dump_method
from hsitune.pipeline.validation import Progress, Validation, refit
from hsitune.report.trials import State
from hsitune.search.cluster import Request
from hsitune.search.store import Store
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


@dataclass(frozen=True)
class Job:
    """What the workers of a study share. It holds no test label."""

    sets: list[TrainingSet]
    objective: str
    seed: int
    plugins: list[str]
    store: Store

    def enter(self, owner: object, request: Request) -> Context:
        for source in self.plugins:
            load_plugin(source)
        use_threads(request.cpu)
        _cache.shared = self.store.acting_for(owner)
        return Context(self.seed, request.device if torch.cuda.is_available() else "cpu")


@dataclass(frozen=True)
class Order:
    """One trial."""

    number: int
    params: Params
    split: int
    request: Request
    seconds: float = math.inf  # that are left of the search
    must_score: bool = False  # its first step runs whatever the time, as its group has no score yet


def use_threads(cpus: float) -> None:
    """Ray starts a worker with as many threads as its first task has CPUs, and may reuse it for another."""
    if torch.get_num_threads() != (threads := max(1, int(cpus))):
        torch.set_num_threads(threads)
        threadpool_limits(threads)


def run_trial(job: Job, order: Order) -> Iterator[Report]:
    """Whatever the trial raises becomes its last report, so that it fails alone and the worker lives on."""
    node, progress = ray.get_runtime_context().get_node_id(), Progress()
    deadline = time.monotonic() + order.seconds
    try:
        context = job.enter(order.number, order.request)
        context.deadline = math.inf if order.must_score else deadline
        validation = Validation(order.params, job.sets[order.split], job.objective, context, _cache)
        checkpoint, saved = f"checkpoint-{order.number}", time.monotonic()
        if validation.progress.steps > 1 and (content := job.store.get(checkpoint)):
            validation.restore(torch.load(io.BytesIO(content), "cpu", weights_only=True))
        for progress in validation:
            context.deadline = deadline
            if progress.step == progress.steps:
                break
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                torch.save(validation.snapshot(), buffer := io.BytesIO())
                job.store.put(checkpoint, buffer.getvalue())
                saved = time.monotonic()
            yield Report(progress, node)
        job.store.put(f"predictions-{order.number}", validation.probabilities.astype("<f2").tobytes())
        yield Report(progress, node, "complete")
    except OutOfTime:
        yield Report(progress, node, "pruned", OUT_OF_TIME)
    except Exception as error:
        yield Report(progress, node, "failed", f"{type(error).__name__}: {error}")


def refit_member(
    job: Job, number: int, params: Params, epoch: int, data: int, request: Request
) -> tuple[list[bytes], float]:
    """The fitted stages, and the seconds that fitting took."""
    start = time.perf_counter()
    context = job.enter(f"refit-{number}", request)
    try:
        pipeline = refit(params, epoch, job.sets[data], context, _cache)
    finally:
        job.store.acting_for(f"refit-{number}").release()
    return [dump_method(method) for method in pipeline.stages], time.perf_counter() - start


def classify_tile(
    model: Model | dict[str, bytes], tile: Tile, request: Request
) -> tuple[tuple[slice, slice], np.ndarray, float]:
    """Where the tile lies, its class ids, and the seconds that they took."""
    use_threads(request.cpu)
    model = model if isinstance(model, Model) else Model.from_files(model)
    start = time.perf_counter()
    ids = np.zeros(tile.wanted.shape, np.int32)
    ids[tile.wanted] = model.ids(model.classify(tile))
    return (tile.rows, tile.columns), ids, time.perf_counter() - start
