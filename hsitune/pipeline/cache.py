"""Work that trials share."""

from collections.abc import Callable
from typing import Any, Protocol

from hsitune.data.image import Image

CAPACITY = 384 * 2**20  # bytes of images in one process


class Shared(Protocol):
    """Bytes by key, seen by every process of a study."""

    def once(self, key: str, compute: Callable[[], bytes]) -> bytes: ...


class Cache:
    """Fitted reducers go to the shared store. Images stay in this process, and the least recently used go first."""

    def __init__(self, shared: Shared | None = None) -> None:
        self.shared = shared
        self._fits: dict[str, bytes] = {}
        self._stages: dict[str, tuple[Any, Image]] = {}

    def fit(self, key: str, compute: Callable[[], bytes]) -> bytes:
        if key not in self._fits:
            if sum(map(len, self._fits.values())) > CAPACITY // 8:
                self._fits.clear()
            self._fits[key] = self.shared.once(f"fit-{key}", compute) if self.shared else compute()
        return self._fits[key]

    def drop_images(self) -> None:
        self._stages.clear()

    def stage(self, key: str, compute: Callable[[], tuple[Any, Image]]) -> tuple[Any, Image]:
        """A fitted stage and its output."""
        entry = self._stages.pop(key, None) or compute()
        self._stages[key] = entry
        while len(self._stages) > 1 and sum(image.values.nbytes for _, image in self._stages.values()) > CAPACITY:
            del self._stages[next(iter(self._stages))]
        return entry
