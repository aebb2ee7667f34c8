"""One number for each field on the ground, however many images show it or a part of it."""

from dataclasses import replace

import numpy as np

from hsitune.data.collection.boxes import connected
from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.splits.split import field_numbers


def joined_fields(labels: Labels, owner: np.ndarray) -> Labels:
    """Fields of one class are joined where they share a cell, or touch across the seam of two images."""
    if not labels.ids.any() or (labels.polygons is None and not (labels.ground and labels.ground.repeats)):
        return labels
    pixels = Pixels.on(labels)
    field, image = field_numbers(labels, pixels), owner[pixels.rows, pixels.columns]
    rows, columns = (pixels.places - pixels.places.min(0) + 1).T
    breadth, label = columns.max() + 2, np.unique(pixels.labels, return_inverse=True)[1]
    keys = (label * (rows.max() + 2) + rows) * breadth + columns
    order = np.lexsort((image, keys))
    keys, field, image = keys[order], field[order], image[order]
    leads = np.diff(keys, prepend=-1) > 0  # the first image that shows a cell speaks for it
    links = [np.column_stack([field[:-1], field[1:]])[~leads[1:]]]
    keys, leading, image = keys[leads], field[leads], image[leads]
    for step in (1, breadth - 1, breadth, breadth + 1):
        beside = np.searchsorted(keys, keys + step).clip(max=len(keys) - 1)
        seam = (keys[beside] == keys + step) & (image[beside] != image)
        links.append(np.column_stack([leading[seam], leading[beside[seam]]]))
    polygons = np.zeros(labels.ids.shape, np.int32)
    polygons[pixels.rows[order], pixels.columns[order]] = connected(field.max() + 1, np.concatenate(links))[field] + 1
    return replace(labels, polygons=polygons)
