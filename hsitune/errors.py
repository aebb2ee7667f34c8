"""The error that users are meant to read."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in the input. The message names the cause and the remedy; the command line exits with 2."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that points from a misspelt name to the nearest known one, or lists them all."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names) or '(none)'}."
