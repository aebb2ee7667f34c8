"""What a TIFF's description says, and the plain arrays that tifffile, scikit-image and imageio keep a slice a page."""

import json
import re
import struct
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data import limits
from hsitune.data.axes import BSQ, USUAL, arrange, axes_on_grid, named_axes, parse_axes
from hsitune.data.formats import gdal
from hsitune.data.formats.detect import reading
from hsitune.data.formats.metadata import band_facts, described, from_names, overlaid
from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import Scene
from hsitune.errors import UserError

_DESCRIPTION, _PAGE_NAME, _LABEL_SIZES, _LABELS = 270, 285, 50838, 50839  # tags


def read(path: Path, axes: str | Sequence[str] | None, size: tuple[int, ...] | None) -> tuple[Scene, bool]:
    """The scene, and whether it is a plain array, which `axes` can turn. `size` is the grid that it should cover."""
    with gdal.environment():
        first = gdal.open_dataset(path, "GTiff")
        text, nodata = first.tags().get("TIFFTAG_IMAGEDESCRIPTION", ""), first.nodata
        paged, dtype = len(first.subdatasets) > 1 and first.count == 1, first.dtypes[0]
        stored = BSQ if paged or first.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") != "PIXEL" else USUAL
        bands, located = len(first.subdatasets) if paged else first.count, gdal.georeference(first)
        shape = (bands, *first.shape) if stored == BSQ else (*first.shape, bands)
    letters = _letters(text, shape)
    plain = (paged or letters is not None) and not located and not dtype.startswith("complex")
    names: tuple[str, ...] = stored
    if plain and axes:
        names = parse_axes(axes)
    elif plain:
        names = named_axes(letters or ()) or (_axes(text, shape, size) if paged else stored)
    if names == stored:
        scene = gdal.read(path, opened=first)
        return scene if scene.wavelengths or located else overlaid(scene, _page_facts(path, scene.bands)), plain
    if len(names) != 3:
        raise UserError(f"{path} holds {' × '.join(map(str, shape))} values, not {' × '.join(names)}. Check data.axes.")

    def pages(window: Window) -> np.ndarray:
        with reading(path), gdal.environment():
            return np.stack([gdal.read_page(path, page, window[1:]) for page in range(shape[0])[window[0]]])

    values: Any = LazyArray(shape, np.dtype(dtype), pages, (1, *shape[1:])) if paged else gdal.read(path).cube
    cube = arrange(values.transpose((2, 0, 1)) if stored == BSQ and not paged else values, names)
    limits.check_shape(path, cube.shape, cube.dtype.itemsize)
    facts = band_facts(described(text), cube.shape[2])
    facts["notes"] += (f"Read {path.name} ({'×'.join(map(str, shape))}) as {' × '.join(names)}.",)
    return Scene(cube, nodata=nodata, **facts), True


def _letters(text: str, shape: tuple[int, ...]) -> list[str] | None:
    """The names that tifffile's description gives the axes, if any. None unless it is of an array of this shape."""
    about: dict[str, Any] = {}
    with suppress(ValueError, TypeError, RecursionError):
        about = dict(json.loads(text))
    lengths, letters = about.get("shape"), about.get("axes")
    if not isinstance(lengths, list) or tuple(length for length in lengths if length != 1) != shape:
        return None
    if not isinstance(letters, str | list) or len(letters) != len(lengths):
        return []
    return [str(letter) for letter, length in zip(letters, lengths, strict=True) if length != 1]


def _axes(text: str, shape: tuple[int, ...], size: tuple[int, ...] | None) -> tuple[str, ...]:
    """Of pages whose description names none."""
    if _letters(text, shape) is None:
        turned = size and size != shape[1:] and not re.match(r"ImageJ|<\?xml", text)
        return (axes_on_grid(shape, size) if size and turned else None) or BSQ
    count = len(re.findall("[^,]+", described(text).get("wavelength", "")))
    if size and shape[0] != shape[2] and (names := axes_on_grid(shape, size)):
        return names
    if (count == shape[0]) != (count == shape[2]):
        return BSQ if count == shape[0] else USUAL
    # Nothing says. A scene is more often square, or larger than its bands are many, than not.
    return USUAL if shape[1] != shape[2] and (shape[0] == shape[1] or shape[2] < shape[0]) else BSQ


def _page_facts(path: Path, bands: int) -> dict[str, Any]:
    """Wavelengths from ImageJ's slice labels, or from each page's name or description. GDAL passes over them."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    lists: dict[int, list[str]] = {_LABELS: [], _PAGE_NAME: [], _DESCRIPTION: []}
    with path.open("rb") as file, suppress(ValueError, TypeError, OSError, SyntaxError, OverflowError, struct.error):
        head = file.read(16)
        page = ImageFileDirectory_v2(head if b"+" in head[2:4] else head[:8])
        while page.next and len(lists[_PAGE_NAME]) < bands:
            file.seek(page.next)
            page.next = 0  # which a damaged page would leave as it is
            with warnings.catch_warnings(action="ignore"):
                page.load(file)
                if _LABELS in page:
                    lists[_LABELS] = _slice_labels(page[_LABELS], np.ravel(page.get(_LABEL_SIZES, 0)))
                for tag in _PAGE_NAME, _DESCRIPTION:
                    lists[tag].append(str(page.get(tag, "")))
    titles = ([name.partition("\n")[0][:200] for name in names] for names in lists.values() if len(names) == bands > 1)
    return band_facts(next(filter(None, map(from_names, titles)), {}), bands)


def _slice_labels(data: bytes, sizes: np.ndarray) -> list[str]:
    """The first piece of ImageJ's metadata gives the kinds of those that follow, and how many there are of each."""
    order, codec, label = (">", "utf-16-be", b"labl") if data[:4] == b"IJIJ" else ("<", "utf-16-le", b"lbal")
    listing, *pieces = (data[start:end] for start, end in pairwise([0, *np.cumsum(sizes).tolist()]))
    for kind, count in struct.iter_unpack(f"{order}4sI", listing[4:]):
        if kind == label:
            return [piece.decode(codec, "replace") for piece in pieces[:count]]
        del pieces[:count]
    return []
