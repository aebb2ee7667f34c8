"""Keeping the memory that one training step frees for the next."""

import ctypes
import sys
from functools import cache

M_TOP_PAD, M_MMAP_THRESHOLD = -2, -3


@cache
def keep_freed_memory() -> None:
    """Lets glibc hold up to 256 MB. By default it hands memory back after each step, and faults it in page by page."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_TOP_PAD, 256 * 2**20)
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
