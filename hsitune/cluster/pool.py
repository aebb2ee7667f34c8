"""Workers that keep their GPU. A task's worker may be given another each time, but CUDA heeds only the first."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hsitune.cluster.resources import RETRIES, Request


class _Caller:
    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)


@contextmanager
def on_actors(function: Callable[..., Any], request: Request, count: int) -> Iterator[Callable[..., Any]]:
    """Yields a function that makes a call on the next free actor, and returns its future."""
    import ray

    remote: Any = ray.remote(num_cpus=request.cpu, num_gpus=request.gpu, max_restarts=-1, max_task_retries=RETRIES)
    kind = remote(_Caller)
    actors = [kind.remote() for _ in range(count)]
    # Each is free once its last call has ended. The first shows that it has found room in the cluster.
    last = {actor.call.remote(int): actor for actor in actors}

    def submit(*arguments: Any) -> Any:
        actor = last.pop(ray.wait(list(last), fetch_local=False)[0][0])
        last[call := actor.call.remote(function, *arguments)] = actor
        return call

    try:
        yield submit
    finally:
        for actor in actors if ray.is_initialized() else ():
            ray.kill(actor)
