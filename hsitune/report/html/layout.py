"""Tables as the page sets them, so that a phone can show them and paper loses no column."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hsitune.report.tables import Cell, Measure, Table

MOST_VALUES = 7  # columns, beside those that name a row
LONG_WORD, LONG_TEXT = 12, 30  # letters


def parts(table: Table) -> Iterator[Table]:
    """A wide table as several, each with the leading columns that name the rows."""
    measured = [any(isinstance(cell, Measure) for cell in column) for column in zip(*table.rows, strict=True)]
    keys, count = measured.index(True) if any(measured) else len(table.headings), len(table.headings)
    pieces = max(1, -(-(count - keys) // MOST_VALUES))
    width = max(1, -(-(count - keys) // pieces))
    for start in range(keys, max(count, keys + 1), width):
        headings = table.headings[:keys] + table.headings[start : start + width]
        rows = [row[:keys] + row[start : start + width] for row in table.rows]
        yield replace(table, title=table.title + ", continued" * (start > keys), headings=headings, rows=rows)


def _is_number(cell: Cell) -> bool:
    return not isinstance(cell, str) or bool(re.fullmatch(r"[\d,.]+", cell))


def column_kinds(table: Table) -> list[str]:
    """Classes of the style sheet: `n` for numbers, and `long` where a word may have to be broken."""
    kinds = []
    for place, heading in enumerate(table.headings):
        cells = [row[place] for row in table.rows]
        numeric = any(not isinstance(cell, str) for cell in cells) or all(map(_is_number, cells))
        words = (word for cell in (heading, *cells) for word in str(cell).split())
        kinds.append(" ".join(["n"] * numeric + ["long"] * any(len(word) > LONG_WORD for word in words)))
    return kinds


def ends_in_text(table: Table) -> bool:
    """Whether a phone had better give its last column a line of its own."""
    return any(isinstance(row[-1], str) and len(row[-1]) > LONG_TEXT for row in table.rows)
