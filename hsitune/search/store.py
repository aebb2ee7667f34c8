"""Bytes that workers share, kept on the driver's disk by an actor beside it. No file system need be shared."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hsitune.files import write_whole


class Shelf:
    """The files themselves, and who is computing which."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.claims: dict[str, str] = {}

    def get(self, key: str) -> bytes | None:
        path = self.folder / key
        return path.read_bytes() if path.exists() else None

    def put(self, key: str, content: bytes) -> None:
        write_whole(self.folder / key, content)
        self.claims.pop(key, None)

    def claim(self, key: str, owner: str) -> bytes | bool:
        """The content if it is there; otherwise whether `owner` is the one to compute it."""
        return self.get(key) or self.claims.setdefault(key, owner) == owner

    def release(self, owner: str) -> None:
        """Forget the claims and the checkpoint of an owner that has ended."""
        self.claims = {key: holder for key, holder in self.claims.items() if holder != owner}
        (self.folder / f"checkpoint-{owner}").unlink(missing_ok=True)


class Store:
    """A handle on the shelf, for any process of the cluster."""

    def __init__(self, shelf: Any, owner: str = "driver") -> None:
        self.shelf, self.owner = shelf, owner

    @classmethod
    def start(cls, folder: Path) -> "Store":
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        return cls(ray.remote(Shelf).options(num_cpus=0, scheduling_strategy=here).remote(folder))

    def stop(self) -> None:
        ray.get(self.shelf.release.remote(self.owner))  # lets earlier calls finish
        ray.kill(self.shelf)

    def acting_for(self, owner: object) -> "Store":
        return Store(self.shelf, str(owner))

    def get(self, key: str) -> bytes | None:
        return ray.get(self.shelf.get.remote(key))

    def put(self, key: str, content: bytes) -> None:
        ray.get(self.shelf.put.remote(key, content))

    def release(self) -> None:
        self.shelf.release.remote(self.owner)

    def once(self, key: str, compute: Callable[[], bytes]) -> bytes:
        """Compute the content, unless another process has or is doing so."""
        while (answer := ray.get(self.shelf.claim.remote(key, self.owner))) is False:
            time.sleep(0.05)
        if answer is True:
            self.put(key, answer := compute())
        return answer
