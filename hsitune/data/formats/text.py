"""From the bytes of any text format to its text."""

import codecs
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hsitune.data import limits
from hsitune.errors import UserError

_REMEDY = "set data.encoding (--encoding), or save it in UTF-8"


class Text(NamedTuple):
    content: str  # its lines end in \n
    notes: tuple[str, ...]


def read_text(path: Path, limit: int, encoding: str | None = None) -> Text:
    limits.check_bytes(path, path.stat().st_size, limit)
    return decode(path.read_bytes(), path.name, encoding)


def read_xml(path: Path, encoding: str | None = None) -> Text:
    """The text after its declaration. An editor leaves a claim of UTF there, whatever it saves the file as."""
    with path.open("rb") as file:
        stated = re.match(rb"<\?xml[^>]*encoding=.(?!utf)([\w-]+)", file.read(200), re.IGNORECASE)
    with suppress(UserError):  # such as ANSI, which names no code page
        encoding = encoding or (check_encoding(stated[1].decode()) if stated else None)
    text, notes = read_text(path, limits.LABEL_TEXT_BYTES, encoding)
    if "<!ENTITY" in text:
        raise UserError(f"{path} defines XML entities, which are not expanded. Export it again.")
    return Text(re.sub(r"^\s*<\?xml[^>]*>", "", text), notes)


def read_json(path: Path, encoding: str | None = None) -> tuple[Any, tuple[str, ...]]:
    """The value, or a list of the values if each line has one; and notes."""
    text, notes = read_text(path, limits.LABEL_TEXT_BYTES, encoding)
    text, decoder = text.replace("\x1e", " "), json.JSONDecoder(strict=False)
    values, place, filled = [], 0, re.compile(r"\S")
    try:
        while start := filled.search(text, place):
            value, place = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not valid JSON: {error}. Correct it, or export it again.") from None
    return values[0] if len(values) == 1 else values, notes


def decode(data: bytes, name: str, encoding: str | None = None, remedy: str = _REMEDY) -> Text:
    """By a browser's rules: a byte order mark, then the stated encoding, then Firefox's guess."""
    import chardetng_py
    import webencodings

    label = check_encoding(encoding) if encoding else chardetng_py.detect(data, allow_utf8=True)
    codec = webencodings.lookup(label) or webencodings.Encoding(label, codecs.lookup(label))
    try:  # a stray byte is spelt out, since a replacement character would make two names one
        content, used = webencodings.decode(data, codec, "strict" if encoding else "backslashreplace")
    except UnicodeError:
        raise UserError(f"{name} is not text in {encoding}: {remedy}.") from None
    if (content := content.rstrip("\0")).count("\0") > len(content) / 5:  # fewer are padding
        raise UserError(f"{name} is binary, or UTF-16 that does not say so: {remedy}.")
    guess = "" if encoding else f" If its names look wrong, {remedy}."
    notes = () if used.name == "utf-8" else (f"Read {name} as {used.name}.{guess}",)
    return Text(content.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n"), notes)


def check_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f"{encoding!r} is not a text encoding. Name one such as utf-8, cp1252 or gbk.") from None
    return encoding
