"""Printing."""

from rich.console import Console


def plain_console(stderr: bool = False, quiet: bool = False) -> Console:
    """A console that prints users' text as it is, never as markup."""
    console = Console(stderr=stderr, quiet=quiet, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    return console


def duration(seconds: float) -> str:
    """Roughly, as an estimate deserves."""
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
