"""The Ray that a command runs on: one of its own, one at an address, or one that the process already has."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from hsitune.cluster.embedded import embedded, this_machine
from hsitune.cluster.joining import joined
from hsitune.cluster.resources import Node, Request, check_fit, request_for
from hsitune.errors import UserError
from hsitune.spec.schema import Resources

RETRIES = 2  # after a worker dies


@dataclass
class Cluster:
    nodes: list[Node]
    embedded: bool  # on this machine alone
    grows: bool = False  # an autoscaler may add nodes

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
        return request_for(self.nodes, asked, uses_gpu)

    def slots(self, request: Request) -> int:
        return max(1, sum(node.room(request) for node in self.nodes))

    def map(
        self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], request: Request, ahead: float
    ) -> Iterator[Any]:
        """Run calls on workers, up to `ahead` ahead of the results, which come in order."""
        import ray

        # Without max_calls=0, Ray ends a worker after each task that held a GPU.
        task = ray.remote(num_cpus=request.cpu, num_gpus=request.gpu, max_calls=0, max_retries=RETRIES)(function)
        pending: deque[Any] = deque()
        try:
            for arguments in calls:
                pending.append(task.remote(*arguments))
                if len(pending) > min(4 * self.slots(request), ahead):
                    yield ray.get(pending.popleft())
            while pending:
                yield ray.get(pending.popleft())
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
            raise UserError(
                "A worker died again and again, most likely for lack of memory. Free some, or use a larger machine, "
                "then run the same command."
            ) from error
        finally:
            for unwanted in pending if ray.is_initialized() else ():
                ray.cancel(unwanted, force=True)


def _has_autoscaler() -> bool:
    """Ray does not say. But its cluster launcher and KubeRay give each node a type, and `ray start` does not."""
    import ray

    driver: Any = ray._private.worker.global_worker
    nodes = driver.gcs_client.get_all_node_info().values()
    return any(node.node_type_name for node in nodes if node.is_head_node)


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
        logging.getLogger("ray.tune").setLevel(logging.ERROR)
        cluster = Cluster([], False, _has_autoscaler())
        cluster.refresh()
        cluster.embedded = address in (None, "", "local") and len(cluster.nodes) == 1 and not cluster.grows
        check_fit(cluster.nodes, asked, cluster.grows)
        yield cluster
