"""Bytes that workers share, kept on the driver's disk by an actor beside it. No file system need be shared."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hsitune.files import write_whole


class StoreFailed(Exception):
    """The driver's disk or the shelf failed, which is no fault of the trial that met it. Its argument is the cause."""


class Shelf:
    """The files themselves, and who is computing which."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.claims: dict[str, str] = {}
        for half_written in folder.glob(".*"):
            half_written.unlink(missing_ok=True)

    def get(self, key: str) -> bytes | None:
        path = self.folder / key
        return path.read_bytes() if path.exists() else None

    def put(self, key: str, content: bytes) -> None:
        write_whole(self.folder / key, content)
        self.claims.pop(key, None)

    def claim(self, key: str, owner: str) -> bytes | bool:
        """The content if it is there; otherwise whether `owner` is the one to compute it."""
        return self.get(key) or self.claims.setdefault(key, owner) == owner

    def release(self, owner: str, keep_checkpoint: bool) -> None:
        """Forget the claims of an owner that has ended."""
        self.claims = {key: holder for key, holder in self.claims.items() if holder != owner}
        if not keep_checkpoint:
            (self.folder / f"checkpoint-{owner}").unlink(missing_ok=True)


class Store:
    """A handle on the shelf, for any process of the cluster."""

    def __init__(self, shelf: Any, owner: str = "driver") -> None:
        self.shelf, self.owner = shelf, owner

    @classmethod
    def start(cls, folder: Path) -> "Store":
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        shelf = ray.remote(Shelf).options(num_cpus=0, scheduling_strategy=here, max_restarts=-1, max_task_retries=-1)
        return cls(shelf.remote(folder))

    def stop(self) -> None:
        ray.kill(self.shelf)

    def acting_for(self, owner: object) -> "Store":
        return Store(self.shelf, str(owner))

    def get(self, key: str) -> bytes | None:
        return _answer(self.shelf.get.remote(key))

    def put(self, key: str, content: bytes) -> None:
        _answer(self.shelf.put.remote(key, content))

    def release(self, keep_checkpoint: bool = False) -> None:
        self.shelf.release.remote(self.owner, keep_checkpoint)

    def once(self, key: str, compute: Callable[[], bytes]) -> bytes:
        """Compute the content, unless another process has or is doing so."""
        while (answer := _answer(self.shelf.claim.remote(key, self.owner))) is False:
            time.sleep(0.05)
        if answer is True:
            self.put(key, answer := compute())
        return answer


def _answer(call: Any) -> Any:
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        raise StoreFailed(error.cause) from None
    except ray.exceptions.RayError as error:
        raise StoreFailed(str(error)) from None
