"""From a description of files to one scene with its labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hsitune.data.catalogue.loading import load_fixed_split, load_scene
from hsitune.data.classes import check_several, class_ids, reconcile, with_classes
from hsitune.data.label_files.reading import read_labels
from hsitune.data.label_files.unlabelled import Convention
from hsitune.data.labels import Labels
from hsitune.data.readers import overridden, read_lidar, read_scene
from hsitune.data.scene import Scene
from hsitune.data.stack import stack
from hsitune.errors import UserError


@dataclass(frozen=True)
class Source:
    """A spec's `data`. None leaves the choice to the file."""

    scene: str | None = None
    cube: str | None = None
    labels: str | None = None
    lidar: str | None = None
    drop_bands: Sequence[int | str] | None = None
    nodata: float | None = None
    axes: str | Sequence[str] | None = None
    classes: dict[int, str] | Sequence[str] | None = None
    class_field: str | None = None
    resample: bool = False
    unlabelled: Sequence[int] | None = None
    encoding: str | None = None
    learned: Sequence[int] = ()  # no key of a spec: the classes of the model that these labels are to score


def load_sources(sources: Sequence[Source]) -> Scene:
    """One scene, or several stacked. The labels' notes are among the scene's."""
    # Names by id that one scene gives hold for all.
    shared = {
        key: name for source in sources if isinstance(source.classes, dict) for key, name in source.classes.items()
    }
    sources = [replace(source, classes=source.classes or shared) for source in sources]
    loaded = [_load(source, source.labels) for source in sources]
    parts = _labels([(source, source.labels, scene) for source, scene in zip(sources, loaded, strict=True)])
    named = [part for part in parts if part and part.by_name]
    if len(named) == len(parts) > 1 and all(source.classes == sources[0].classes for source in sources):
        parts = list(reconcile(named))  # before their made-up ids are given other names
    scenes = []
    for source, scene, labels in zip(sources, loaded, parts, strict=True):
        if labels and scene.lidar is not None and np.array_equal(labels.ids, scene.lidar[..., 0]):
            raise UserError("The labels and the LiDAR hold the same values. Check data.labels and data.lidar.")
        if labels:
            alike = [
                part
                for other, part in zip(sources, parts, strict=True)
                if part and (other.classes, part.by_name) == (source.classes, labels.by_name)
            ]
            labels = with_classes(labels, source.classes, class_ids(*alike))
            scene = replace(scene, labels=labels, notes=scene.notes + labels.notes)
        scenes.append(scene)
    scene = scenes[0] if len(scenes) == 1 else stack(scenes)
    if scene.labels:
        check_several(scene.labels, " and ".join(str(source.labels) for source in sources if source.labels))
    return scene


def load_with_masks(sources: Sequence[Source], train: str, test: str | None) -> tuple[Scene, Labels, Labels]:
    """The scene and its train and test masks. Without `test`, `train` names one of the scene's fixed splits."""
    if len(sources) > 1:
        raise UserError("A pair of masks covers one scene, and data lists several. Give one, or use another protocol.")
    (source,) = sources
    if test is None:
        scene = _load(source, None)
        masks = load_fixed_split(str(source.scene), train, scene)
    else:
        scene = _load(source, train)
        masks = [mask for mask in _labels([(source, path, scene) for path in (train, test)]) if mask]
    masks = reconcile(masks, renamed=bool(source.classes))
    train_mask, test_mask = (with_classes(mask, source.classes, class_ids(*masks)) for mask in masks)
    return replace(scene, labels=None, notes=scene.notes + train_mask.notes + test_mask.notes), train_mask, test_mask


def _load(source: Source, labels: str | None) -> Scene:
    scene = load_scene(source.scene) if source.scene else read_scene(str(source.cube), axes=source.axes, labels=labels)
    if source.scene and source.axes:
        scene = replace(scene, notes=(*scene.notes, f"The axes of {source.scene} are known, so axes is ignored."))
    scene = overridden(scene, source.drop_bands, source.nodata)
    return replace(scene, lidar=read_lidar(source.lidar, scene, resample=source.resample)) if source.lidar else scene


def _labels(files: Sequence[tuple[Source, str | None, Scene]]) -> list[Labels | None]:
    """Each file's labels on its scene, or with no file the scene's own."""

    def read(source: Source, path: str, scene: Scene, convention: Convention) -> Labels:
        options: dict[str, Any] = {key: getattr(source, key) for key in ("class_field", "resample", "encoding")}
        return read_labels(path, scene, one_class=True, convention=convention, **options)

    # Whether a list of names starts at 0 depends on the ids in all the files that it names.
    listed = [
        (source, path, scene) for source, path, scene in files if path and isinstance(source.classes, list | tuple)
    ]
    every = [(file[0].classes, read(*file, Convention(file[0].classes, ()))) for file in listed if len(listed) > 1]
    parts = []
    for source, path, scene in files:
        among = class_ids(*(part for names, part in every if names == source.classes and not part.by_name))
        convention = Convention(source.classes, source.unlabelled, among, source.learned)
        parts.append(read(source, path, scene, convention) if path else scene.labels)
    return parts
