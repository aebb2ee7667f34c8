"""Labels painted as a picture, with a colour for each class."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from hsitune.data import limits
from hsitune.data.formats.metadata import Legend
from hsitune.data.label_files.unlabelled import Convention, UnclearIds, around
from hsitune.data.label_files.values import raster_labels
from hsitune.data.labels import Labels
from hsitune.data.scene import Scene
from hsitune.errors import UserError

WHITE = 0xFFFFFF
_MANY = 24  # classes that are marked only by points or lines
_BLEND = 8  # levels; a colour this near the line between two others may be a mixture of them


def colour_labels(name: str, layer: Scene, convention: Convention) -> Labels:
    """Greys are ids. Otherwise black is 0, and other colours count from 1 in order of their codes."""
    values = layer.cube[:, :]
    opaque = layer.shown(slice(None), slice(None)) & np.ones(layer.size, bool)
    if layer.bands != 3 and values.dtype == np.uint8 and values[..., -1].max() == 255:
        values, opaque = values[..., :-1], opaque & (values[..., -1] > 0)
    if (values == values[..., :1]).all():
        return raster_labels(name, replace(layer, cube=values[..., :1], mask=opaque[..., None]), Legend(), convention)
    if values.shape[2] != 3 or values.dtype != np.uint8 or values.max() < 2:
        raise UserError(
            f"The labels {name} have {layer.bands} bands, so they look like abundances or LiDAR. Give one band with a "
            "whole number for each class, or an 8-bit picture with a colour for each; LiDAR goes in data.lidar."
        )
    codes = np.where(opaque, values.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32), -1)
    present = np.union1d(codes, [-1, 0])
    ids = (np.searchsorted(present, codes) - 1).astype(np.int32)
    colours = {number: _levels(code) for number, code in enumerate(present[1:].tolist())}
    if len(colours) > limits.CLASSES + 1 or _is_blended(ids, colours):
        raise UserError(
            f"The labels {name} have {len(colours):,} colours that blend into each other, as in a photograph, a JPEG "
            "or the edges of a soft brush. Paint each class in one exact colour, and save it as PNG."
        )
    names = {number: f"#{bytes(rgb).hex()}" for number, rgb in colours.items() if number}
    unlabelled, last = convention.unlabelled, len(colours) - 1
    if unlabelled is None and not convention.names_zero():
        paper = present[-1] == WHITE and last > 1 and around(ids, last) > 0.5
        unlabelled = [last] if paper else [] if around(ids, -1) > 0.5 else [0]
        middle = max(names, key=lambda number: np.count_nonzero(ids == number), default=0)
        if unlabelled == [0] and last > 2 and not (ids <= 0).any() and around(ids, middle) > 0.9:
            raise UnclearIds(
                f"In {name}, {names[middle]} lies all around the other colours. If it means unlabelled, set "
                f"data.unlabelled (--unlabelled) to [{middle}]; if it is a class, to []."
            )
    legend = Legend({0: "#000000"} | names, colours)
    labels = raster_labels(name, Scene(ids[..., None]), legend, replace(convention, unlabelled=unlabelled))
    listing = ", ".join(f"{number} is {code}" for number, code in labels.names.items())
    return replace(labels, by_name=True, notes=(f"Each colour of {name} is a class: {listing}.",))


def _levels(code: int) -> tuple[int, int, int]:
    return code >> 16, code >> 8 & 255, code & 255


def _is_blended(ids: np.ndarray, colours: dict[int, tuple[int, int, int]]) -> bool:
    """Whether many colours never fill a square of 2 × 2 pixels, or one such is a mixture of two that do."""
    corner = ids[1:, 1:]
    solid = np.unique(corner[(corner == ids[:-1, 1:]) & (corner == ids[1:, :-1]) & (corner == ids[:-1, :-1])])
    thin = np.array([colours[number] for number in np.setdiff1d(ids, [*solid, -1])], np.float64).reshape(-1, 3)
    if len(thin) > max(_MANY, len(solid)):
        return True
    for one, other in combinations([np.array(colours[number]) for number in solid if number >= 0], 2):
        share = np.clip((thin - one) @ (other - one) / np.square(other - one).sum(), 0, 1)
        if (np.abs(one + share[:, None] * (other - one) - thin).max(1) <= _BLEND).any():
            return True
    return False
