"""From the bytes of any text format to its text."""

import codecs
from pathlib import Path
from typing import NamedTuple

from hsitune.data import limits
from hsitune.errors import UserError

_REMEDY = "Save it as text in UTF-8, or give its encoding in data.encoding (--encoding)."


class Text(NamedTuple):
    content: str  # its lines end in \n
    notes: tuple[str, ...]


def read_text(path: Path, limit: int, encoding: str | None = None) -> Text:
    limits.check_bytes(path, path.stat().st_size, limit)
    return decode(path.read_bytes(), path.name, encoding)


def decode(data: bytes, name: str, encoding: str | None = None) -> Text:
    """By a browser's rules: a byte order mark, then the stated encoding, then Firefox's guess."""
    import chardetng_py
    import webencodings

    label = check_encoding(encoding) if encoding else chardetng_py.detect(data, allow_utf8=True)
    codec = webencodings.lookup(label) or webencodings.Encoding(label, codecs.lookup(label))
    try:  # a stray byte is spelt out, since a replacement character would make two names one
        content, used = webencodings.decode(data, codec, "strict" if encoding else "backslashreplace")
    except UnicodeError:
        raise UserError(f"{name} is not text in {encoding}. {_REMEDY}") from None
    if "\0" in (content := content.rstrip("\0")):
        raise UserError(f"{name} is binary, or UTF-16 that does not say so. {_REMEDY}")
    guess = "" if encoding else " If its names look wrong, set data.encoding (--encoding)."
    notes = () if used.name == "utf-8" else (f"Read {name} as {used.name}.{guess}",)
    return Text(content.replace("\r\n", "\n").replace("\r", "\n"), notes)


def check_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f"{encoding!r} is not a text encoding. Name one such as utf-8, cp1252 or gbk.") from None
    return encoding
