"""Turning a bare array into rows × columns × bands."""

import re
from collections.abc import Sequence

import numpy as np

from hsitune.data.lazy import Array, LazyArray, Window
from hsitune.errors import UserError

USUAL = ("rows", "columns", "bands")
BSQ, _BIL = ("bands", "rows", "columns"), ("rows", "bands", "columns")
# In order of preference. The last is what a column-major program leaves in an HDF5 file.
_ORDERS = (USUAL, BSQ, _BIL, USUAL[::-1])
_SHORT = {"bip": USUAL, "hwc": USUAL, "hwb": USUAL, "rcb": USUAL, "bil": _BIL}
_SHORT |= dict.fromkeys(("bsq", "chw", "bhw", "brc"), BSQ)
_WORDS = {"row": "rows", "line": "rows", "y": "rows", "height": "rows", "band": "bands", "channel": "bands"}
_WORDS |= {"pixel": "pixels"} | dict.fromkeys(("column", "col", "sample", "x", "width"), "columns")
_DIMENSIONS = {  # as files name them
    "rows": r"y|lat|latitude|northing|row|line|scanline|height|h|downtrack|along ?track|frame",
    "columns": r"x|lon|long|longitude|easting|col|column|sample|width|w|cross ?track|across ?track",
    "bands": r"band|channel|c|wave\w*|wl|wvl|lambda|spectral|spectrum|spectra",
}


def axis_named(name: str) -> str | None:
    words = re.sub(r"[\W_\d]+", " ", name).lower()
    fitting = [axis for axis, known in _DIMENSIONS.items() if re.search(rf"\b(n|num)?({known})s?\b", words)]
    return fitting[0] if len(fitting) == 1 else None


def named_axes(dimensions: Sequence[str]) -> tuple[str, ...] | None:
    """The order of axes that the names of an image's dimensions give, if they give one."""
    roles, wanted = [axis_named(name) for name in dimensions], USUAL[: len(dimensions)]
    rest = [axis for axis in wanted if axis not in roles]
    if len(dimensions) not in (2, 3) or len(rest) != roles.count(None) or (len(rest) > 1 and "bands" not in roles):
        return None
    return tuple(axis or rest.pop(0) for axis in roles)


def parse_axes(axes: str | Sequence[str]) -> tuple[str, ...]:
    words = re.findall(r"[a-z]+", (axes if isinstance(axes, str) else " ".join(axes)).lower().replace(" x ", " , "))
    if not isinstance(axes, str) and len(axes) > 1:
        words = [word.strip().lower() for word in axes]
    names = _SHORT.get("".join(words)) or tuple(_WORDS.get(word.removesuffix("s"), word) for word in words)
    if sorted(names) not in (sorted(USUAL), ["bands", "pixels"]):
        raise UserError(
            f"data.axes is {axes!r}. Give rows, columns and bands in the array's order, such as "
            "[bands, rows, columns], or [bands, pixels] or [pixels, bands]."
        )
    return names


def axes_on_grid(shape: tuple[int, ...], size: tuple[int, ...]) -> tuple[str, ...] | None:
    """The order of axes under which an array covers a grid of this size, if there is one."""
    if len(shape) == 3:
        fitting = (names for names in _ORDERS if (shape[names.index("rows")], shape[names.index("columns")]) == size)
        return next(fitting, None)
    if shape == size:
        return USUAL[:2]
    if len(shape) == 2 and size[0] * size[1] in shape:
        return ("pixels", "bands") if shape[0] == size[0] * size[1] else ("bands", "pixels")
    return None


def arrange(values: Array, names: Sequence[str]) -> Array:
    """An image, of one band or many."""
    if "bands" in names:
        return values.transpose([names.index(name) for name in USUAL])
    values = values.transpose((1, 0)) if names[0] == "columns" else values
    return LazyArray((*values.shape, 1), values.dtype.newbyteorder("="), lambda window: values[window[:2]][..., None])


def fold(table: Array, size: tuple[int, ...], by_column: bool) -> LazyArray:
    """An image from pixels × bands, whose pixels are listed row by row or column by column."""
    if by_column:
        return fold(table, size[::-1], by_column=False).transpose((1, 0, 2))

    def read(window: Window) -> np.ndarray:
        rows, columns, bands = window
        starts = range(rows.start * size[1], rows.stop * size[1], size[1])
        if columns == slice(0, size[1]):
            return table[starts.start : starts.stop, bands].reshape(len(starts), size[1], -1)
        return np.stack([table[start + columns.start : start + columns.stop, bands] for start in starts])

    return LazyArray((*size, table.shape[1]), table.dtype.newbyteorder("="), read, (1, size[1], table.shape[1]))


def listed_by_column(table: Array, labels: np.ndarray, usual: bool) -> bool:
    """A table does not say how its pixels are listed. The format's usual way stands unless the classes belie it."""
    band = np.nan_to_num(np.asarray(table[:, table.shape[1] // 2], np.float64))

    def explained(by_column: bool) -> float:
        """The share of the band's variance that lies between the classes."""
        ids = labels.ravel("F" if by_column else "C")
        values, classes = band[ids > 0], np.unique(ids[ids > 0], return_inverse=True)[1]
        if len(values) < 2 or not values.var():
            return 0
        return float((np.bincount(classes, values) / np.bincount(classes))[classes].var() / values.var())

    return usual != (explained(not usual) > explained(usual) + 0.2)
