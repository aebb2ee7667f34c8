"""Running a Numba kernel on the threads that torch is allowed."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

LEAST_STREAMED_BYTES = 4 * 2**20
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# Torch's OpenMP threads spin between its operations, and would take the cores from threads of ours. So we use them.
_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def spread(kernel: Callable[..., Any], count: int, *arrays: Any) -> list[Any]:
    """The results of `kernel(start, stop, *arrays)` on parts of `range(count)`. The kernel must release the GIL."""
    threads = min(torch.get_num_threads(), count)
    if threads < 2:
        return [kernel(0, count, *arrays)]
    waiting, results, errors = iter(range(threads)), [None] * threads, []

    def work(_: Any = None) -> None:
        try:
            for part in waiting:
                results[part] = kernel(count * part // threads, count * (part + 1) // threads, *arrays)
        except BaseException as error:  # it cannot pass through OpenMP
            errors.append(error)

    if _parallel:
        _parallel(_Task(work), None, torch.get_num_threads(), 0)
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
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "kernel")
