"""Spreading work over threads: a Numba kernel over those that torch is allowed, or whole tasks side by side."""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

from threadpoolctl import threadpool_info, threadpool_limits

LEAST_STREAMED_BYTES = 4 * 2**20
MOST_ABREAST = 4  # one thread reads tiles about as fast as that many classify them
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_thread = threading.local()


@contextmanager
def threads(cpus: float) -> Iterator[None]:
    """A limit for a while, as the process may be the user's own."""
    import torch

    before, count = torch.get_num_threads(), max(1, int(cpus))
    try:
        with threadpool_limits(count):
            torch.set_num_threads(count)
            yield
    finally:
        torch.set_num_threads(before)


def threads_abreast() -> int:
    """As many as NumPy may use, so that the user's limits hold."""
    limits = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return min(MOST_ABREAST, *limits or [os.cpu_count() or 1])


def abreast[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, with each call on a thread of its own, while the caller's makes the next item and takes the results."""
    items, count = iter(items), threads_abreast()
    first = list(islice(items, 2))
    alone, items = len(first) < 2 or count < 2, chain(iter(first), items)
    del first
    if alone:
        for item in items:
            with threadpool_limits(1, "blas"):  # on a busy machine its threads mostly wait for each other
                result = function(item)
            yield result
        return
    running: deque[Future[R]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(count, "abreast", setattr, (_thread, "abreast", True)) as pool:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def spread(kernel: Callable[..., Any], count: int, *arrays: Any) -> list[Any]:
    """The results of `kernel(start, stop, *arrays)` on parts of `range(count)`. The kernel must release the GIL."""
    alone = "torch" not in sys.modules or hasattr(_thread, "abreast")
    allowed = 1 if alone else sys.modules["torch"].get_num_threads()
    if (threads := min(allowed, count)) < 2:
        return [kernel(0, count, *arrays)]
    waiting, results, errors = iter(range(threads)), [None] * threads, []

    def work(_: Any = None) -> None:
        try:
            for part in waiting:
                results[part] = kernel(count * part // threads, count * (part + 1) // threads, *arrays)
        except BaseException as error:  # it cannot pass through OpenMP
            errors.append(error)

    if parallel := _parallel():
        parallel(_Task(work), None, allowed, 0)
    else:
        list(_pool(threads).map(work, range(threads)))
    if errors:
        raise errors[0]
    return results


def stream(kernel: Callable[..., None], count: int, *arrays: Any) -> None:
    """`spread` for a kernel that does little with each value, which gains from threads only on large arrays."""
    if max(getattr(array, "nbytes", 0) for array in arrays) < LEAST_STREAMED_BYTES:
        kernel(0, count, *arrays)
    else:
        spread(kernel, count, *arrays)


def summed(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0])


@cache
def _parallel() -> Any:
    """Torch's OpenMP threads spin between its operations, and would take the cores from ours. So Linux uses them."""
    return sys.platform == "linux" and getattr(ctypes.CDLL(None), "GOMP_parallel", None)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "kernel")
