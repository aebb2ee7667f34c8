"""Starting or joining Ray, and what its machines offer."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

from hsitune.errors import UserError
from hsitune.spec.schema import Resources


@dataclass(frozen=True)
class Request:
    """What one trial or task holds."""

    cpu: float
    gpu: float = 0.0

    @property
    def device(self) -> str:
        return "cuda" if self.gpu else "cpu"


@dataclass(frozen=True)
class Cluster:
    cpus: float
    gpus: float
    embedded: bool  # started by this process, on this machine

    def request(self, asked: Resources, uses_gpu: bool) -> Request:
        request = Request(asked.cpu or 1.0, (asked.gpu or 0.0) if uses_gpu else 0.0)
        for kind, wanted, present in (("CPU", request.cpu, self.cpus), ("GPU", asked.gpu or 0, self.gpus)):
            if wanted > present:
                raise UserError(
                    f"search.resources asks for {wanted:g} {kind} a trial, and {present:g} are available. Ask for fewer."
                )
        return request

    def slots(self, request: Request) -> int:
        return max(1, int(min(self.cpus / request.cpu, self.gpus / request.gpu if request.gpu else self.cpus * 100)))

    def map(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], request: Request) -> Iterator[Any]:
        """Run calls on workers, a few ahead of the results, which come in order."""
        import ray

        task = ray.remote(function).options(num_cpus=request.cpu, num_gpus=request.gpu)
        pending: deque[Any] = deque()
        for arguments in calls:
            pending.append(task.remote(*arguments))
            if len(pending) > 4 * self.slots(request):
                yield ray.get(pending.popleft())
        while pending:
            yield ray.get(pending.popleft())


def start_embedded() -> None:
    """Start a Ray of this process's own, which listens on loopback alone and calls no outside address."""
    # Ray reads this on import. Without it, it finds its address by aiming a socket at a public server.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node

    ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported earlier
    # The API server probes the clouds' metadata addresses whatever the settings say, and Tune does not need it.
    with mock.patch.object(Node, "start_api_server"):
        ray.init(
            "local",
            include_dashboard=False,
            resources={"TPU": 0},
            log_to_driver=False,
            logging_level=logging.ERROR,
        )


@contextmanager
def connected(address: str | None) -> Iterator[Cluster]:
    """Join the cluster at `address`, use the Ray that this process already has, or start one for the block."""
    ours = "ray" not in sys.modules or not sys.modules["ray"].is_initialized()
    if ours and not address:
        start_embedded()
    import ray

    if ours and address:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    try:
        resources = ray.cluster_resources()
        yield Cluster(resources.get("CPU", 0), resources.get("GPU", 0), not address and len(ray.nodes()) == 1)
    finally:
        if ours:
            ray.shutdown()
