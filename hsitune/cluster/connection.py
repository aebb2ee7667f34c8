"""The Ray that a command runs on: one of its own, one at an address, or one that the process already has."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from hsitune.cluster.embedded import embedded, this_machine
from hsitune.cluster.joining import joined
from hsitune.cluster.pool import on_actors
from hsitune.cluster.resources import RETRIES, Node, Request, check_fit, request_for
from hsitune.errors import UserError
from hsitune.spec.schema import Resources


@dataclass
class Cluster:
    nodes: list[Node]
    embedded: bool  # on this machine alone
    grows: bool = False  # an autoscaler may add nodes
    cards_fail: bool = False  # every GPU that a worker has tried

    @property
    def cpus(self) -> float:
        return sum(node.cpus for node in self.nodes)

    @property
    def gpus(self) -> float:
        return sum(node.gpus for node in self.nodes)

    def refresh(self) -> None:
        import ray

        alive = [(node["NodeID"], node["Resources"]) for node in ray.nodes() if node["Alive"]]
        self.nodes = [Node(id_, has.get("CPU", 0), has.get("GPU", 0)) for id_, has in alive]

    def request(self, asked: Resources, uses_gpu: bool) -> Request:
        return request_for(self.nodes, asked, uses_gpu and not self.cards_fail)

    def slots(self, request: Request) -> int:
        return max(1, sum(node.room(request) for node in self.nodes))

    def share(self, value: object) -> Any:
        """What to pass to `map` in its place, so that it travels once to each node."""
        import ray

        return ray.put(value)

    def map(
        self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], request: Request, ahead: float
    ) -> Iterator[Any]:
        """Run calls on workers, up to `ahead` ahead of the results, which come in order."""
        import ray
        from ray.exceptions import OutOfMemoryError, RayActorError, RayTaskError, WorkerCrashedError

        calls, ahead = iter(calls), int(min(4 * self.slots(request), ahead))
        first = list(islice(calls, min(self.slots(request), ahead) if request.gpu else 0))
        task = ray.remote(num_cpus=request.cpu, max_retries=RETRIES)(function)
        pending: deque[Any] = deque()
        try:
            with on_actors(function, request, len(first)) if request.gpu else nullcontext(task.remote) as submit:
                for arguments in chain(first, calls):
                    pending.append(submit(*arguments))
                    if len(pending) > ahead:
                        yield ray.get(pending.popleft())
                while pending:
                    yield ray.get(pending.popleft())
        except RayTaskError as error:
            raise error.cause from error
        except (WorkerCrashedError, RayActorError, OutOfMemoryError) as error:
            raise UserError(
                "A worker died again and again, most likely for lack of memory. Free some, or use a larger machine, "
                "then run the same command."
            ) from error
        finally:
            for unwanted in pending if ray.is_initialized() and not request.gpu else ():
                ray.cancel(unwanted, force=True)


def _has_autoscaler() -> bool:
    """Ray does not say. But its cluster launcher and KubeRay give each node a group, and `ray start` does not."""
    import ray

    return any(node["Labels"].get("ray.io/node-group") for node in ray.nodes())


@contextmanager
def connected(address: str | None, asked: Resources | None = None) -> Iterator[Cluster]:
    """With no address, here or in RAY_ADDRESS, start a Ray for the block. What is `asked` for must fit on a node."""
    address, asked = address or os.environ.get("RAY_ADDRESS"), asked or Resources()
    with ExitStack() as stack:
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            pass
        elif address and address != "local":
            stack.enter_context(joined(address))
        else:
            check_fit([machine := this_machine()], asked, grows=False)
            stack.enter_context(embedded(machine))
        cluster = Cluster([], False, _has_autoscaler())
        cluster.refresh()
        cluster.embedded = address in (None, "", "local") and len(cluster.nodes) == 1 and not cluster.grows
        check_fit(cluster.nodes, asked, cluster.grows)
        yield cluster
