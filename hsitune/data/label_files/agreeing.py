"""The labels of a list of images, under the spec's names and in ids that all share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsitune.data.classes import class_ids, reconcile, with_classes
from hsitune.data.formats.detect import File, unchanging_folders
from hsitune.data.label_files.many import LabelReader, numbered_on
from hsitune.data.labels import Labels
from hsitune.data.scene import Scene
from hsitune.errors import UserError


@dataclass(frozen=True)
class LabelFile:
    """Where an image's labels are, if anywhere, and how to read them."""

    name: str | File | None
    among: str | File | None  # the folder or pattern that it was found in
    reader: LabelReader


def agreed_labels(files: Sequence[LabelFile], scenes: Sequence[Scene], masks: bool = False) -> list[Labels | None]:
    """With no file, a scene keeps its own labels, unless the files are `masks`."""
    given = [file.reader.convention.classes for file in files]
    # Names by id that one scene gives hold for all.
    shared = {key: name for names in given if isinstance(names, dict) for key, name in names.items()}
    classes = [names or shared for names in given]
    files = [replace(file, reader=file.reader.under(classes=names)) for file, names in zip(files, classes, strict=True)]
    own = {k: scene.labels for k, scene in enumerate(scenes) if scene.labels and not (masks or files[k].name)}
    parts = dict(sorted((own | _read(files, scenes)).items()))
    for k, part in parts.items():
        if (lidar := scenes[k].lidar) is not None and part.ids.any() and np.array_equal(part.ids, lidar[..., 0]):
            raise UserError("The labels and the LiDAR hold the same values. Check data.labels and data.lidar.")

    def agreed(renamed: bool = False) -> dict[int, Labels]:
        return dict(zip(parts, reconcile(list(parts.values()), renamed), strict=True)) if len(scenes) > 1 else parts

    if classes.count(classes[0]) == len(classes) and (masks or all(part.by_name for part in parts.values())):
        parts = agreed(renamed=bool(classes[0]))  # before their made-up ids are given other names
    alike: dict[str, list[int]] = {}
    for k, part in parts.items():
        alike.setdefault(repr((classes[k], part.by_name and not masks)), []).append(k)
    for group in (group for group in alike.values() if classes[group[0]]):
        present = class_ids(*(parts[k] for k in group))
        parts |= {k: with_classes(parts[k], classes[k], present) for k in group}
    parts = parts if masks else agreed()
    return [parts.get(k) for k in range(len(files))]


def _read(files: Sequence[LabelFile], scenes: Sequence[Scene]) -> dict[int, Labels]:
    """Files of one folder are read together, and a shared file once."""
    batches: dict[str, list[int]] = {}
    for k, file in enumerate(files):
        if file.name:
            batches.setdefault(f"{file.among or file.name} {file.reader}", []).append(k)
    work = [(batch, files[batch[0]].reader) for batch in batches.values()]

    def read(batch: list[int], reader: LabelReader) -> dict[int, Labels]:
        with unchanging_folders():
            parts = reader.read([files[k].name for k in batch], [scenes[k] for k in batch])
        return {k: part for k, part in zip(batch, parts, strict=True) if part}

    # Whether a list of names starts at 0 depends on the ids in all the files that it names.
    listed = [(batch, reader) for batch, reader in work if isinstance(reader.convention.classes, list | tuple)]
    every = [
        (reader.convention.classes, part)
        for batch, reader in (listed if len(listed) > 1 else ())
        for part in read(batch, reader.under(unlabelled=())).values()
    ]
    found: dict[int, Labels] = {}
    last = 0  # the polygons so far
    for batch, reader in work:
        among = class_ids(*(part for names, part in every if names == reader.convention.classes and not part.by_name))
        found |= (parts := read(batch, reader.under(among=among)))
        last = numbered_on(list(parts.values()), last)
    return found
