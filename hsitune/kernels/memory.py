"""Keeping the memory that one training step frees for the next."""

import ctypes
import sys

M_TOP_PAD, M_MMAP_THRESHOLD = -2, -3


def keep_freed_memory() -> None:
    """Lets glibc hold up to 256 MB. By default it hands memory back after each step, and faults it in page by page.

    That makes a network's step up to 15% shorter. It cannot be undone, so it is only for hsitune's own processes.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_TOP_PAD, 256 * 2**20)
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
