"""A scene's labels."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Labels:
    """The user's own class id for each pixel; 0 is unlabelled."""

    ids: np.ndarray  # rows × columns, int32
    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    polygons: np.ndarray | None = None  # which polygon each pixel came from, counted from 1, for vector labels
    by_name: bool = False  # the file holds names alone, so the ids were given on reading it
    notes: tuple[str, ...] = ()
