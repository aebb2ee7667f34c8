"""Printing."""

from rich.console import Console


def plain_console(stderr: bool = False, quiet: bool = False) -> Console:
    """A console that prints users' text as it is, never as markup."""
    console = Console(stderr=stderr, quiet=quiet, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    return console
