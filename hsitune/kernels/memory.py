"""What becomes of freed memory. Keeping it cannot be undone, so only hsitune's own processes do that."""

import ctypes
import sys

M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -2, -3, -4, -8


def _glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


def hand_back_memory() -> None:
    """What one kind of work has freed lies in pieces that the next kind, or another thread, cannot use."""
    _glibc("malloc_trim", 0)


def keep_freed_memory() -> None:
    """Lets glibc hold up to 256 MB. By default it hands memory back after each step, and faults it in page by page.

    That makes a network's step up to 15% shorter.
    """
    _glibc("mallopt", M_TOP_PAD, 256 * 2**20)
    _glibc("mallopt", M_MMAP_THRESHOLD, 32 * 2**20)


def share_one_heap() -> None:
    """Among threads, so that each does not keep freed memory of its own."""
    _glibc("mallopt", M_ARENA_MAX, 1)


def keep_large_blocks() -> None:
    """Also those over 32 MB. That suits mapping, whose tiles are all of one size."""
    _glibc("mallopt", M_MMAP_MAX, 0)
