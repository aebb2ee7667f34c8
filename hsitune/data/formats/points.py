"""A table with a point on each row, as people save it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal

import numpy as np

from hsitune.data import limits
from hsitune.data.formats.coordinates import decimal_marks, find_pair, number
from hsitune.data.formats.detect import File
from hsitune.data.formats.layer import Layer, column
from hsitune.data.formats.tables import SEPARATORS, BadQuote, Row, Table, tables
from hsitune.data.formats.text import read_text
from hsitune.errors import UserError

HEAD = 100  # the rows among which the header is looked for
_GEOMETRY = re.compile(r"wkt(_geom)?|(the_)?geom(etry)?|\.geo", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_FRAMES: dict[str, Literal["map", "pixels"]] = {"degrees": "map", "map": "map", "pixels": "pixels"}


@dataclass(frozen=True)
class _Header:
    names: list[str]
    kind: str  # of coordinates, or "text" for a column of WKT or GeoJSON
    places: tuple[int, ...]

    def cells(self, row: list[str]) -> list[str]:
        return [row[place] if place < len(row) else "" for place in self.places]

    def locates(self, row: list[str]) -> bool:
        """Not so a row of units, a total, a repeated header, or a point whose place was not recorded."""
        return all(_DIGIT.search(cell) and cell[0] != "#" for cell in self.cells(row)) and row != self.names


def read(file: File, encoding: str | None, located: bool) -> Layer:
    found, notes = tables(file, encoding)
    header, body = _find(file, found, located)
    rows, skipped = [], []
    for line, cells in body:
        if not header.locates(cells):
            skipped.append(line)
        elif len(cells) > len(header.names) and file.format == "text table":
            raise UserError(
                f"{file}, line {line}: {len(cells)} values under {len(header.names)} headings. Name every column, and "
                "put quotes around a value that has the separator in it."
            )
        else:
            rows.append((line, cells))
    used = " and ".join(header.cells(header.names))
    notes += (
        f"Took the places from {used} in {file.path.name}" + ", counted from 0" * (header.kind == "pixels") + ".",
    )
    if skipped:
        notes += (f"{len(skipped):,} row(s) have no coordinates, and are left out; the first is line {skipped[0]}.",)

    fields = {}
    for place, name in enumerate(header.names):
        if name and place not in header.places and not re.match(r"Unnamed: \d", name):
            title = f"{name} ({place + 1})" if name in fields else name
            fields[title] = column(cells[place] if place < len(cells) else None for _, cells in rows)
    shapes, crs = _shapes(file, header, rows), None
    if header.kind == "degrees" and np.median([abs(shape.x) for shape in shapes]) <= 360:
        crs = "EPSG:4326"
    elif header.kind != "pixels" and (beside := file.path.with_suffix(".prj")).is_file():
        crs = read_text(beside, limits.HEADER_BYTES).content.strip()
    return Layer(shapes, fields, crs, notes, _FRAMES.get(header.kind), lines=tuple(line for line, _ in rows))


def read_grid(file: File, encoding: str | None, size: tuple[int, int]) -> np.ndarray | None:
    """The table's numbers, if it is no list of points but has one for each pixel."""
    for table in tables(file, encoding)[0].values():
        with suppress(ValueError):
            if [len(cells) for _, cells in islice(table(), 1)] == [size[1]]:
                values = np.array([np.array(cells, np.float64) for _, cells in islice(table(), size[0] + 1)])
                if values.shape == size:
                    return values
    return None


def _find(file: File, found: dict[str, Table], located: bool) -> tuple[_Header, Iterator[Row]]:
    """The one sheet, or the first separator, that gives a header with coordinates; and the rows below that."""
    fitting, headed, text = {}, False, list(found) == list(SEPARATORS)
    for name, table in found.items():
        header, rows = None, table()
        between: list[Row] = []
        try:
            for line, cells in islice(rows, HEAD):
                if header and header.locates(cells):
                    fitting[name] = header, chain(between, [(line, cells)], rows)
                    break
                if other := _header(cells, located):  # a title above may use the same words
                    header, between = other, []
                else:
                    between.append((line, cells))
        except BadQuote:
            if header:
                raise
        headed |= bool(header)
        if text and fitting:
            break
    if len(fitting) > 1:
        raise UserError(f"{file} has points on the sheets {', '.join(fitting)}. Name one, as {file.path.name}:SHEET.")
    if headed and not fitting:
        raise UserError(f"{file} has no row with both coordinates below its header. Fill them in, and save it.")
    if not fitting:
        raise UserError(
            f"{file} is in no format that hsitune reads. A table of labels needs a header, and below it a point on "
            "each row: its class, and its longitude and latitude, easting and northing, x and y, or row and column."
        )
    return next(iter(fitting.values()))


def _header(cells: list[str], located: bool) -> _Header | None:
    names = [" ".join(cell.lstrip("#").split()) for cell in cells]
    drawn = [place for place, name in enumerate(names) if _GEOMETRY.fullmatch(name)]
    pair = find_pair(names, located)
    if drawn and (located or not pair):
        return _Header(names, "text", (drawn[0],))
    return _Header(names, pair[0], pair[1:]) if pair else None


def _shapes(file: File, header: _Header, rows: list[Row]) -> np.ndarray:
    import shapely

    cells = [header.cells(row) for _, row in rows]
    marks = decimal_marks([cell for pair in cells for cell in pair], whole=header.kind == "pixels")
    values: list[object] = []
    for (line, _), pair in zip(rows, cells, strict=True):
        try:
            for cell in pair:
                if header.kind == "text":
                    values.append((shapely.from_geojson if cell[0] == "{" else shapely.from_wkt)(cell))
                else:
                    values.append(number(cell, marks, angle=header.kind == "degrees"))
        except (ValueError, shapely.errors.ShapelyError):
            raise UserError(f"{file}, line {line}: {cell[:60]!r} is not a coordinate. Correct or clear it.") from None
    if header.kind == "text":
        return shapely.force_2d(np.array(values, object))
    points = np.array(values).reshape(-1, 2)
    return shapely.points(np.floor(points) + 0.5 if header.kind == "pixels" else points)
