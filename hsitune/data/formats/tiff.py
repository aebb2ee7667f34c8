"""What a TIFF's description says, and the plain arrays that tifffile, scikit-image and imageio keep a slice a page."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data import limits
from hsitune.data.axes import BSQ, USUAL, arrange, axes_on_grid, named_axes, parse_axes
from hsitune.data.formats import gdal
from hsitune.data.formats.detect import reading
from hsitune.data.formats.metadata import band_facts, described
from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import Scene
from hsitune.errors import UserError


def read(path: Path, axes: str | Sequence[str] | None, size: tuple[int, ...] | None) -> Scene | None:
    """None unless the file is a stack of pages that are not its bands. `size` is the grid that it should cover."""
    with gdal.environment(), gdal.open_dataset(path, "GTiff") as first:
        shape, dtype = (len(first.subdatasets), *first.shape), np.dtype(first.dtypes[0])
        if shape[0] < 2 or first.count > 1 or gdal.georeference(first) or dtype.kind == "c":
            return None
        text, nodata = first.tags().get("TIFFTAG_IMAGEDESCRIPTION", ""), first.nodata
    names = parse_axes(axes) if axes else _axes(text, shape, size)
    if names == BSQ:
        return None
    if len(names) != 3:
        raise UserError(f"{path} holds {' × '.join(map(str, shape))} values, not {' × '.join(names)}. Check data.axes.")

    def pages(window: Window) -> np.ndarray:
        with reading(path), gdal.environment():
            return np.stack([gdal.read_page(path, page, window[1:]) for page in range(shape[0])[window[0]]])

    cube = arrange(LazyArray(shape, dtype, pages, (1, *shape[1:])), names)
    limits.check_shape(path, cube.shape, dtype.itemsize)
    facts = band_facts(described(text), cube.shape[2])
    facts["notes"] += (f"Read {path.name} ({'×'.join(map(str, shape))}) as {' × '.join(names)}.",)
    return Scene(cube, nodata=nodata, **facts)


def _axes(text: str, shape: tuple[int, ...], size: tuple[int, ...] | None) -> tuple[str, ...]:
    about: dict[str, Any] = {}
    with suppress(ValueError, TypeError, RecursionError):
        about = dict(json.loads(text))
    lengths, letters = about.get("shape"), about.get("axes")
    if not isinstance(lengths, list) or tuple(length for length in lengths if length != 1) != shape:
        turned = size and size != shape[1:] and not re.match(r"ImageJ|<\?xml", text)
        return (axes_on_grid(shape, size) if size and turned else None) or BSQ
    if isinstance(letters, str | list) and len(letters) == len(lengths):
        words = [str(letter) for letter, length in zip(letters, lengths, strict=True) if length != 1]
        if names := named_axes(words):
            return names
    count = len(re.findall("[^,]+", described(text).get("wavelength", "")))
    if size and shape[0] != shape[2] and (names := axes_on_grid(shape, size)):
        return names
    if (count == shape[0]) != (count == shape[2]):
        return BSQ if count == shape[0] else USUAL
    # Nothing says. A scene is more often square, or larger than its bands are many, than not.
    return USUAL if shape[1] != shape[2] and (shape[0] == shape[1] or shape[2] < shape[0]) else BSQ
