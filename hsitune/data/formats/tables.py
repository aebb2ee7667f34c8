"""The cells of a CSV file or a workbook, as text."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from hsitune.data import limits
from hsitune.data.formats import ogr, zipped
from hsitune.data.formats.detect import File
from hsitune.data.formats.text import read_text
from hsitune.errors import UserError

SEPARATORS = ";\t,| "
CELLS = 20_000_000

Row = tuple[int, list[str]]  # its line, counted from 1, and its cells up to the last filled one
Table = Callable[[], Iterator[Row]]


class BadQuote(UserError):
    """The text cannot be split by this separator."""


def tables(file: File, encoding: str | None) -> tuple[dict[str, Table], tuple[str, ...]]:
    """Each sheet by its name, or the text as split by each separator; and notes. Empty rows are left out."""
    with file.path.open("rb") as stream:
        start = stream.read(4)
    # Programs give CSV files Excel's extensions, and people give workbooks the wrong one.
    if start == b"\xd0\xcf\x11\xe0":
        sheets = _excel_97(file)
    elif start == b"PK\3\4":
        sheets = _zipped_sheets(file)
    else:
        text, notes = read_text(file.path, limits.LABEL_TEXT_BYTES, encoding)
        return {mark: _table(file, _split, file, text, mark) for mark in SEPARATORS}, notes
    if file.key and file.key not in sheets:
        raise UserError(f"{file.path} has no sheet {file.key!r}. Choose from: {', '.join(sheets)}.")
    return {name: _table(file, _numbered, rows) for name, rows in sheets.items() if file.key in (None, name)}, ()


def _table(file: File, source: Callable[..., Iterable[tuple[int, Iterable[Any]]]], *arguments: Any) -> Table:
    def rows() -> Iterator[Row]:
        count = 0
        for line, values in source(*arguments):
            cells = ["" if value is None else str(value).strip() for value in values]
            if (count := count + len(cells) + 1) > CELLS:
                raise UserError(f"{file} has over {CELLS:,} cells. Keep only the points' coordinates and classes.")
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells

    return rows


def _numbered(rows: Callable[[], Iterable[Iterable[Any]]]) -> Iterator[tuple[int, Iterable[Any]]]:
    return enumerate(rows(), 1)


def _split(file: File, text: str, separator: str) -> Iterator[Row]:
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    swallowed = re.compile(rf"\n.{{0,200}}\d{re.escape(separator)}[-\d]")  # a row, after a quote that is never closed
    numbered = re.match(r'".*\n"\d+"', text)  # R's write.table gives its row names no heading
    try:
        for cells in reader:
            if line == 1 and numbered and len(cells) + 1 == _second_width(text, separator):
                cells = ["", *cells]
            if reader.line_num > line and any(map(swallowed.search, cells)):
                raise csv.Error("a quote is not closed")
            yield line, cells[1:] if separator == " " and cells[:1] == ["#"] else cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadQuote(f"{file}, line {line}: {error}. Check the line's quotes.") from None


def _second_width(text: str, separator: str) -> int:
    return len(next(csv.reader(text.split("\n", 2)[1:2], delimiter=separator)))


def _zipped_sheets(file: File) -> dict[str, Callable[[], Iterable[Iterable[Any]]]]:
    import openpyxl

    with zipped.checked(file.path) as archive:
        if "content.xml" in archive.namelist():
            if damaged := archive.testzip():
                raise UserError(f"{file.path} is damaged, at {damaged}. Save it again.")
            with ogr.environment() as pyogrio:
                return {name: partial(_open_document, file, name) for name, _ in pyogrio.list_layers(file.path)}
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        book = openpyxl.load_workbook(io.BytesIO(file.path.read_bytes()), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
    return {sheet.title: partial(sheet.iter_rows, values_only=True) for sheet in book.worksheets}


def _open_document(file: File, sheet: str) -> Iterable[Iterable[Any]]:
    return zip(*ogr.features(file.path, layer=sheet, HEADERS="DISABLE", FIELD_TYPES="STRING")[1].values(), strict=True)


def _excel_97(file: File) -> dict[str, Callable[[], Iterable[Iterable[Any]]]]:
    import xlrd

    limits.check_bytes(file.path, file.path.stat().st_size, limits.LABEL_TEXT_BYTES)
    book = xlrd.open_workbook(file.path, logfile=io.StringIO(), ragged_rows=True)

    def rows(sheet: Any) -> Iterator[list[Any]]:
        for row in sheet.get_rows():
            yield [None if cell.ctype == xlrd.XL_CELL_ERROR else cell.value for cell in row]

    return {sheet.name: partial(rows, sheet) for sheet in book.sheets()}
