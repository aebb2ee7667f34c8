"""Running a Numba kernel on the threads that torch is allowed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "kernel")


def summed(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0])


def spread(kernel: Callable[..., Any], count: int, *arrays: Any) -> list[Any]:
    """The results of `kernel(start, stop, *arrays)` on parts of `range(count)`. The kernel must release the GIL."""
    threads = max(1, min(torch.get_num_threads(), count))
    edges = [count * part // threads for part in range(threads + 1)]
    others = [_pool(threads - 1).submit(kernel, *edges[part : part + 2], *arrays) for part in range(1, threads)]
    return [kernel(0, edges[1], *arrays), *(other.result() for other in others)]
