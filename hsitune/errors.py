"""The error that users are meant to read."""

import difflib
import re
from collections.abc import Iterable

# What would steer a terminal or break XML: controls, overrides of direction, surrogates and non-characters.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With control characters spelt out, so that different texts stay different."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


class UserError(ValueError):
    """A mistake in the input. The message names the cause and the remedy; the command line exits with 2."""

    def __str__(self) -> str:
        return printable(super().__str__())


class UnknownFormat(UserError):
    """No reader knows the file. The advice is about cubes, so the reader of labels replaces it."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that points from a misspelt name to the nearest known one, or lists them all."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names) or '(none)'}."
