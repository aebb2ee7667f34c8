"""Running a Numba kernel on the threads that torch is allowed: on one, in a process that has no use for torch."""

import ctypes
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

LEAST_STREAMED_BYTES = 4 * 2**20
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def spread(kernel: Callable[..., Any], count: int, *arrays: Any) -> list[Any]:
    """The results of `kernel(start, stop, *arrays)` on parts of `range(count)`. The kernel must release the GIL."""
    allowed = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else 1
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
