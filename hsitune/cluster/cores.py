"""Keeping a process to the cores that it holds."""

import os
import sys

from threadpoolctl import threadpool_limits

from hsitune.kernels.memory import keep_freed_memory

_limit: int | None = None


def use_threads(cpus: float) -> None:
    """In a worker, which Ray may have started for another task. The variables reach libraries loaded later."""
    global _limit
    if _limit != (count := max(1, int(cpus))):
        _limit = count
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(count)))
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(count)
        threadpool_limits(count)
        keep_freed_memory()
