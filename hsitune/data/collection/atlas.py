"""A list of images, addressed like one scene.

Nothing is copied: a window is read from the images under it. Tiles of one picture lie as they do on the ground, in one
sheet. Unrelated sheets lie side by side, and `Scene.sheets` keeps each window within its own. So a row and a column
name any pixel of any image, and many images cost what one scene of their pixels does.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hsitune.data.collection.boxes import as_window, shelve
from hsitune.data.collection.fields import joined_fields
from hsitune.data.collection.locating import locate_sheets
from hsitune.data.collection.mosaic import Mosaics, Sheet, composed
from hsitune.data.collection.terms import unified
from hsitune.data.grid import cropped, moved
from hsitune.data.labels import Labels
from hsitune.data.scene import Part, Scene

SPARE_PIXELS = 1 << 18  # that a sheet may leave empty, beyond as many as it fills


class Atlas:
    """`scene` has the images' labels, which must be in shared ids. `laid` puts any others on it."""

    def __init__(self, images: Sequence[Scene]) -> None:
        images, notes = unified(images)
        sheets = [part for sheet in Mosaics(images).sheets for part in _compact(sheet)]
        sizes = np.array([np.ptp(sheet.bounds, axis=0) for sheet in sheets])
        corners, _ = shelve(sizes + 1)  # a line of no-data keeps statistics of neighbours off the seams
        boxes, numbers = np.empty((len(images), 2, 2), int), np.zeros(len(images) + 1, np.min_scalar_type(len(sheets)))
        for number, (sheet, corner) in enumerate(zip(sheets, corners, strict=True), 1):
            boxes[sheet.members], numbers[sheet.members + 1] = sheet.boxes - sheet.bounds[0] + corner, number
        scene, self._owner = composed(images, boxes)
        self._windows, self._ground = [as_window(box) for box in boxes], None
        labels = self._pasted([image.labels for image in images])
        if len(sheets) > 1:
            apart = []
            for sheet, corner, size in zip(sheets, corners, sizes, strict=True):
                first, window = images[sheet.members[0]], as_window(np.array([corner, corner + size]))
                grid = first.georeference and moved(first.georeference, *(sheet.bounds[0] - sheet.boxes[0, 0]))
                own = labels and Labels(labels.ids[window])
                view = first if len(sheet.members) == 1 else cropped(scene, *window)
                apart.append(replace(view, name=first.name, georeference=grid, labels=own))
            scene = replace(scene, georeference=None, sheets=numbers[self._owner])
            self._ground, said = locate_sheets(apart, numbers[self._owner], corners)
            notes += said
        labels = labels and self._grounded(labels)
        self.scene = replace(
            scene,
            name="",
            labels=labels,
            credit=" ".join(dict.fromkeys(image.credit for image in images if image.credit)),
            notes=(*gathered_notes(images), *notes, *(labels.notes if labels else ())),
            images=tuple(
                Part(image.name, *window, image.georeference)
                for image, window in zip(images, self._windows, strict=True)
            ),
        )

    def laid(self, parts: Sequence[Labels | None]) -> Labels | None:
        """Each image's labels, if it has any, as the scene's."""
        labels = self._pasted(parts)
        return labels and self._grounded(labels)

    def _grounded(self, labels: Labels) -> Labels:
        return joined_fields(replace(labels, ground=self._ground), self._owner)

    def _pasted(self, parts: Sequence[Labels | None]) -> Labels | None:
        if not (given := [(part, window) for part, window in zip(parts, self._windows, strict=True) if part]):
            return None
        ids, torn = np.zeros(self._owner.shape, np.int32), np.zeros(self._owner.shape, bool)
        polygons = np.zeros_like(ids) if any(part.polygons is not None for part, _ in given) else None
        marks = np.zeros_like(torn) if any(part.suggested is not None for part, _ in given) else None
        for part, window in given:
            new = (ids[window] == 0) & (part.ids != 0)
            torn[window] |= (part.ids != 0) & ~new & (ids[window] != part.ids)
            ids[window][new] = part.ids[new]
            if polygons is not None and part.polygons is not None:
                polygons[window][new] = part.polygons[new]
            if marks is not None and part.suggested is not None:
                marks[window] |= part.suggested
        ids[torn | (self._owner == 0)] = 0
        note = f"{np.count_nonzero(torn):,} pixels have two classes in tiles that overlap, and are left unlabelled."
        return replace(given[0][0], ids=ids, polygons=polygons, suggested=marks, notes=(note,) * bool(torn.any()))


def _compact(sheet: Sheet) -> Iterator[Sheet]:
    """A corridor of tiles is cut into stretches, as the rectangle around it all would be mostly empty."""
    size, filled = np.ptp(sheet.bounds, axis=0), np.ptp(sheet.boxes, axis=1).prod(1).sum()
    if size.prod() <= 2 * filled + SPARE_PIXELS:
        yield sheet
        return
    for half in np.array_split(np.argsort(sheet.boxes[:, 0, size.argmax()], kind="stable"), 2):
        yield from _compact(sheet[np.sort(half)])


def gathered_notes(images: Sequence[Scene]) -> list[str]:
    """What is said of many images alike is said once. A note on labels names its file, which may serve them all."""
    alike: dict[str, list[str]] = {}
    for image in images:
        for note in image.notes:
            whose = "" if image.labels and note in image.labels.notes else f"Scene {image.name}: "
            alike.setdefault(re.sub(r"\d[\d,]*", "", note.replace(image.name, "")), []).append(whose + note)
    return [first + f" (Likewise in {len(others):,} more.)" * bool(others) for first, *others in alike.values()]
