"""Public scenes and their published splits, by name."""

from dataclasses import replace

import numpy as np

from hsitune.data.catalogue.downloads import fetch
from hsitune.data.catalogue.public_scenes import SCENES, Entry, Part
from hsitune.data.classes import class_ids
from hsitune.data.label_files.reading import read_labels
from hsitune.data.labels import Labels
from hsitune.data.readers import read_lidar, read_scene
from hsitune.data.scene import Scene
from hsitune.errors import UserError, suggestion


def load_scene(name: str) -> Scene:
    """Downloads what the cache lacks."""
    entry = _entry(name)
    if entry.cube is None:
        scene = _indian_pines()
    else:
        scene = read_scene(path := _path(entry, entry.cube))
        if scene.cube.shape != entry.shape:
            raise UserError(
                f"{path} holds a cube of {scene.cube.shape}, and {name} is {entry.shape}. Remove or replace it; or to "
                "use it as it is, name it in data.cube."
            )
    labels = scene.labels
    if entry.labels:
        labels = read_labels(_path(entry, entry.labels), scene)
    elif entry.split and not labels:
        labels = Labels(np.maximum(*(mask.ids for mask in load_fixed_split(name, entry.split.names[0], scene))))
    if labels:
        labels = replace(labels, names={number: entry.classes[number - 1] for number in class_ids(labels)})
    lidar = read_lidar(_path(entry, entry.lidar), scene) if entry.lidar else None
    notes = (*scene.notes, entry.note) if entry.note else scene.notes
    return replace(scene, labels=labels, lidar=lidar, credit=entry.credit, notes=notes)


def is_fixed_split(scene: str | None, name: str) -> bool:
    """Whether `name` is one of the scene's published splits."""
    return name.lower() in fixed_splits(scene)


def fixed_splits(scene: str | None) -> tuple[str, ...]:
    """The names that the scene's published split goes by."""
    split = _entry(scene).split if scene else None
    return split.names if split else ()


def load_fixed_split(name: str, split_name: str, scene: Scene) -> list[Labels]:
    """The train and test masks, with their own ids."""
    entry = _entry(name)
    if entry.split is None or not is_fixed_split(name, split_name):
        raise UserError(f"{name} has no fixed split {split_name!r}. {suggestion(split_name, fixed_splits(name))}")
    order = entry.split.order or range(1, len(entry.classes) + 1)
    names = {number: entry.classes[usual - 1] for number, usual in enumerate(order, 1)}
    masks = [read_labels(_path(entry, part), scene) for part in (entry.split.train, entry.split.test)]
    return [Labels(mask.ids, names) for mask in masks]


def _entry(name: str) -> Entry:
    if name not in SCENES:
        raise UserError(f"There is no scene {name!r} in the catalogue. {suggestion(name, SCENES)}")
    return SCENES[name]


def _path(entry: Entry, part: Part) -> str:
    file, key = part
    path = fetch(file, entry.folder)
    return f"{path}:{key}" if key else str(path)


def _indian_pines() -> Scene:
    from tensorly.datasets import load_indian_pines

    bunch = load_indian_pines()
    ids = np.ascontiguousarray(bunch.ticks[0], np.int32)
    centres = list(bunch.ticks[1])
    # tensorly lists 2260 and 2270 nm for these two, between neighbours at 2202 and 2232 nm, so they are interpolated.
    centres[170:172] = np.linspace(centres[169], centres[172], 4)[1:3].round(2).tolist()
    return Scene(np.ascontiguousarray(bunch.tensor), tuple(centres), labels=Labels(ids))
