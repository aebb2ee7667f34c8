"""A scene's labels.

In a raster of ids, 0 marks a pixel with no class, so that it can be masked, counted and padded like any other. Where
0 is itself a class, its pixels hold `ZERO`. Names, colours, `Pixels`, models and scores have the user's own ids.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from hsitune.data.ground import Ground
from hsitune.errors import printable

ZERO = np.int32(-(2**31))


def to_raster(ids: np.ndarray) -> np.ndarray:
    """Class ids as a raster holds them."""
    return np.where(ids == 0, ZERO, ids).astype(np.int32)


def from_raster(values: np.ndarray) -> np.ndarray:
    """The class ids of a raster's labelled pixels."""
    return np.maximum(values, 0)


def class_sizes(raster: np.ndarray) -> dict[int, int]:
    """The number of pixels in each class, in order of id."""
    ids, counts = np.unique(from_raster(raster[raster != 0]), return_counts=True)
    return dict(zip(ids.tolist(), counts.tolist(), strict=True))


def map_nodata(classes: Collection[int]) -> int:
    """What a map of these classes holds where it has none."""
    return next((value for value in (255, 65_535) if value > max(classes)), -1) if 0 in classes else 0


class Members(TypedDict):
    """The classes that were merged into one."""

    ids: list[int]
    names: list[str]


@dataclass(frozen=True, eq=False)
class Labels:
    ids: np.ndarray  # rows × columns, int32
    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    polygons: np.ndarray | None = (
        None  # which polygon each pixel came from, counted from 1, for vector labels and joined fields
    )
    by_name: bool = False  # the file holds names alone, so the ids were given on reading it
    notes: tuple[str, ...] = ()
    ground: Ground | None = None  # where its rows and columns are not those of the ground
    joined: Mapping[str, Members] = field(default_factory=dict)  # the classes that were merged into each
    suggested: np.ndarray | None = None  # rows × columns, bool: the pixels that a file marks as from `suggest`

    def __post_init__(self) -> None:
        names = {number: printable(" ".join(name.split())) for number, name in self.names.items()}
        object.__setattr__(self, "names", names)
        object.__setattr__(self, "notes", tuple(map(printable, self.notes)))
