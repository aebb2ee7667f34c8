"""Shapes with their attributes, from any format."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from hsitune.data import limits
from hsitune.errors import UserError

_CLASS_LIKE = re.compile(
    r"class|klass|clase|klasa|label|categor|kategor|cover|species|crop|класс|类别|類別|类型|分類|クラス|클래스", re.I
)
_CLASS = re.compile(r"(class(ification|e)?|klasse|clase)[ _.]?(id|name|code|value)?", re.I)
_BOOKKEEPING = re.compile(
    r"(ogc_)?fid|objectid.*|shape_.*|area.*|perimeter|length|gml_id|date|time(stamp)?|observer|surveyor|z"
    r"|mapped(_nam.*)?|suggested.*|reason|image"
    r"|(ele(v|vation)?|alt(itude)?|accuracy)\b.*"
    r"|(.*[ _.(])?(pct|perc(ent\w*)?|%|size|age|height|conf(idence)?)([ _.)].*)?",
    re.I,
)
_NUMBER = re.compile(r"[-+]?\d{1,18}(\.\d+|,0+)?(e[-+]?\d{1,2})?", re.I)
_FEW_POINTS = 8  # with more, a field that differs at every point numbers the points

Value = int | float | str | None
Colour = tuple[int, int, int]


class NoLabels(UserError):
    """The file is sound, and has no shape on the cube. Among a folder's files that is no fault."""


@dataclass(frozen=True, eq=False)
class Layer:
    shapes: np.ndarray  # of shapely geometries
    fields: dict[str, list[Value]]
    crs: str | None = None
    notes: tuple[str, ...] = ()
    frame: Literal["map", "pixels"] | None = None  # what the file says its coordinates are, short of a CRS
    size: tuple[int, int] | None = None  # of the image that they were drawn on
    colours: dict[str, Colour] = field(default_factory=dict)  # by the class's name
    lines: tuple[int, ...] = ()  # of a table: each shape's
    class_field: str | None = None  # where the format has one
    ordered: bool = False  # classes are numbered as they appear, and not alphabetically
    stacked: bool = False  # a shape covers the earlier ones, and erases them if it has no class

    def only(self, rows: list[int]) -> "Layer":
        fields = {name: [values[row] for row in rows] for name, values in self.fields.items()}
        lines = self.lines and tuple(self.lines[row] for row in rows)
        return replace(self, shapes=self.shapes[rows], fields=fields, lines=lines)

    def distinct(self, *names: str) -> int:
        rows = zip(*(self.fields[name] for name in names), strict=True)
        return len({row for row in rows if any(value is not None for value in row)})

    def holds(self, name: str, kind: type) -> bool:
        return all(value is None or isinstance(value, kind) for value in self.fields[name])

    def names_of(self, numbers: str) -> str | None:
        """The field of text that goes one to one with a field of ids."""
        twins = [
            name
            for name in self.fields
            if self.holds(name, str) and not _BOOKKEEPING.fullmatch(name)
            if self.distinct(name) == self.distinct(numbers) == self.distinct(name, numbers)
        ]
        return max(twins, key=lambda name: bool(_CLASS_LIKE.search(name) or "name" in name.lower()), default=None)

    @property
    def class_fields(self) -> list[str]:
        """The likeliest fields to hold the class."""
        import shapely

        if self.class_field:
            return [self.class_field]
        count = len(self.shapes)
        points = count > _FEW_POINTS and (shapely.get_num_coordinates(self.shapes) <= 1).all()
        names = [
            name
            for name, values in self.fields.items()
            if not any(isinstance(value, float) for value in values)
            and not _BOOKKEEPING.fullmatch(name)
            and 1 <= self.distinct(name) <= min(limits.CLASSES, count - bool(points))
        ]
        likely = [name for name in names if _CLASS_LIKE.search(name)]
        names = likely if likely or any(map(_CLASS.fullmatch, self.fields)) else names
        names = [name for name in names if self.distinct(name) > 1] or names
        names = [name for name in names if self.distinct(name) < count] or names
        names = [name for name in names if name.lower() not in ("description", "comment", "notes")] or names
        twins = {self.names_of(name) for name in names if self.holds(name, int)}
        names = [name for name in names if name not in twins]
        return [name for name in names if _CLASS.fullmatch(name)] or names


def column(cells: Iterable[Any]) -> list[Value]:
    """Numbers if all the cells are, whether typed as integer, real or text. Otherwise text, as it is spelt."""
    texts = (unicodedata.normalize("NFC", " ".join(str(cell).split())) if cell is not None else "" for cell in cells)
    kept = [None if text.lower() in ("", "nan", "null", "n/a", "#n/a", "-") or text == "NA" else text for text in texts]
    if not all(text is None or _NUMBER.fullmatch(text) for text in kept):
        return list(kept)
    numbers = (None if text is None else float(text.replace(",", ".")) for text in kept)
    return [int(number) if number is not None and number.is_integer() else number for number in numbers]


def colour(levels: Any) -> Colour | None:
    """From three levels of 0 to 255, as a list or as text. A colour is not worth refusing a file for."""
    found = [int(level) for level in re.findall(r"\d{1,9}", str(levels))]
    return (found[0], found[1], found[2]) if len(found) == 3 and max(found) < 256 else None
