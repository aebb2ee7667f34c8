"""From a description of files to scenes with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsitune.data.catalogue.loading import load_fixed_split, load_scene
from hsitune.data.classes import check_several, class_ids, reconcile, with_classes
from hsitune.data.collection.atlas import Atlas
from hsitune.data.collection.members import cubes_in, layers_in, path_of, short_names
from hsitune.data.collection.pairing import paired
from hsitune.data.formats.detect import File, unchanging_folders
from hsitune.data.label_files.agreeing import LabelFile, agreed_labels
from hsitune.data.label_files.many import LabelReader
from hsitune.data.label_files.unlabelled import Convention
from hsitune.data.labels import Labels
from hsitune.data.lazy import Store
from hsitune.data.merging import overlaid
from hsitune.data.readers import overridden, read_lidar, read_scene
from hsitune.data.scene import Scene
from hsitune.errors import UserError

Name = str | File  # of a file, a folder or a pattern; or an array that stands for a file
_LISTED = 3


@dataclass(frozen=True)
class Source:
    """A spec's `data`. None leaves the choice to the file."""

    scene: str | None = None
    cube: Name | Scene | None = None
    labels: Name | None = None
    lidar: Name | None = None
    drop_bands: Sequence[int | str] | None = None
    nodata: float | None = None
    axes: str | Sequence[str] | None = None
    classes: dict[int, str] | Sequence[str] | None = None
    class_field: str | None = None
    resample: bool = False
    unlabelled: Sequence[int] | None = None
    encoding: str | None = None
    # No keys of a spec:
    added: tuple[Name, ...] = ()  # the label files after the first
    learned: Sequence[int] = ()  # the classes of the model that these labels are to score
    name: str | None = None  # of one image among several
    among: Name | None = None  # the folder or pattern in which its labels were sought
    notes: tuple[str, ...] = ()

    @property
    def label_file(self) -> LabelFile:
        convention = Convention(self.classes, self.unlabelled, learned=self.learned)
        return LabelFile(
            self.labels, self.among, LabelReader(convention, self.class_field, self.resample, self.encoding)
        )


def images_of(*sources: Source) -> list[Source]:
    """A source for each image, with its own labels and LiDAR. It has a name unless it is a single cube."""
    with unchanging_folders():
        images = [image for source in sources for image in _members(source)]
    if len(images) == 1 and not images[0].name:
        return images
    files = [image.scene or (image.cube if isinstance(image.cube, str) else k) for k, image in enumerate(images, 1)]
    names = short_names([path_of(file) for file in files])
    return [replace(image, name=name) for image, name in zip(images, names, strict=True)]


def _members(source: Source) -> list[Source]:
    labels = layers_in(source.labels)
    others = source.labels, source.lidar, *source.added
    beside = {file for name in others for file in (str(name), *(layers_in(name) or ()))}
    if source.name or not (cubes := cubes_in(source.cube, beside, even_one=bool(labels))):
        return [source]
    images = [replace(source, cube=cube, name=cube) for cube in cubes]
    lidars = _files_for(images, source.lidar)[0]
    if source.lidar and (bare := [str(image.cube) for image, lidar in zip(images, lidars, strict=True) if not lidar]):
        raise UserError(
            f"No LiDAR in {source.lidar} has the name or the place of {_some(bare)}. Give it for every cube, or none."
        )
    images = [replace(image, lidar=lidar) for image, lidar in zip(images, lidars, strict=True)]
    added = [_files_for(images, name)[0] for name in source.added]
    images = [replace(image, added=tuple(file for own in added if (file := own[k]))) for k, image in enumerate(images)]
    return _labelled_by(images, source.labels)


def _labelled_by(images: Sequence[Source], labels: Name | Sequence[Name] | None) -> list[Source]:
    """With these labels: a file for them all, a folder or pattern to pair them with, or a list in their order."""
    notes = []
    if isinstance(labels, Name | None):
        (files, unused), among = _files_for(images, labels), labels
        if unused:
            notes.append(f"No cube has the name or the place of {_some(unused)}, so those labels are left out.")
    elif len(labels) == len(images):
        files, among = list(labels), None
    else:
        raise UserError(
            f"There are {len(labels)} masks for {len(images)} scene(s). List one for each, or name a folder."
        )
    if labels and (bare := [str(image.cube) for image, file in zip(images, files, strict=True) if not file]):
        notes.append(f"No file in {labels} has the name or the place of {_some(bare)}.")
    return [
        replace(image, labels=file, among=among, notes=() if place else tuple(notes))
        for place, (image, file) in enumerate(zip(images, files, strict=True))
    ]


def _files_for(images: Sequence[Source], name: Name | None) -> tuple[list[Name | None], list[str]]:
    """Each image's file, and the files that are no image's."""
    if not images[0].name or not (files := layers_in(name)):
        return [name] * len(images), []
    cubes = [image.cube if isinstance(image.cube, str) else str(image.name) for image in images]
    taken = {path_of(cube) for cube in cubes}
    files = [file for file in files if path_of(file) not in taken] or files
    if not any(found := paired(cubes, files)):
        raise UserError(
            f"No file in {name}, such as {path_of(files[0]).name}, has the name or the place of a cube, such as "
            f"{path_of(cubes[0]).name}. Name each like its cube, or georeference both."
        )
    used = set(found)
    return list(found), [file for file in files if file not in used]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" * (len(names) > _LISTED)
    return ", ".join(path_of(name).name for name in names[:_LISTED]) + more


def load_images(images: Sequence[Source]) -> list[Scene]:
    """Those of `images_of`, with their labels in ids that all share. The labels' notes are among each scene's."""
    scenes = _cubes(images)
    added = [(k, replace(image, labels=name, among=None)) for k, image in enumerate(images) for name in image.added]
    files = [*enumerate(images), *added]
    parts = agreed_labels([image.label_file for _, image in files], [scenes[k] for k, _ in files])
    for (k, _), later in zip(added, parts[len(images) :], strict=True):
        parts[k] = overlaid(earlier, later) if (earlier := parts[k]) and later else earlier or later
    return [
        replace(scene, labels=labels, notes=scene.notes + (labels.notes if labels else ()))
        for scene, labels in zip(scenes, parts, strict=False)
    ]


class Data:
    """The images of some sources as one scene, on which further label files can be laid."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.images = images_of(*sources)
        self._scenes = load_images(self.images)
        self._atlas = Atlas(self._scenes) if len(self._scenes) > 1 else None
        scene = self._atlas.scene if self._atlas else self._scenes[0]
        self.scene = replace(scene, notes=(*(note for image in self.images for note in image.notes), *scene.notes))

    def masks(self, *names: Name | Sequence[Name]) -> list[Labels]:
        """Sets of labels, in ids that they share."""
        files = [image.label_file for name in names for image in _labelled_by(self.images, name)]
        parts, count = agreed_labels(files, self._scenes * len(names), masks=True), len(self.images)
        return [self._laid(parts[start : start + count]) for start in range(0, len(parts), count)]

    def region(self, name: Name) -> np.ndarray:
        """Where a mask is not 0, or polygons lie."""
        files = [image.labels for image in _labelled_by(self.images, name)]
        reader = LabelReader(Convention(unlabelled=[0]), resample=self.images[0].resample, region=True)
        with unchanging_folders():
            parts = reader.read(files, self._scenes)
        return self._laid([part and Labels((part.ids != 0).astype(np.int32)) for part in parts]).ids != 0

    def _laid(self, parts: Sequence[Labels | None]) -> Labels:
        labels = (self._atlas.laid(parts) if self._atlas else parts[0]) or Labels(np.zeros(self.scene.size, np.int32))
        notes = (note for part in (*parts, labels) if part for note in part.notes)
        return replace(labels, notes=tuple(dict.fromkeys(notes)))


def load_sources(sources: Sequence[Source]) -> Scene:
    return load_data(sources).scene


def load_data(sources: Sequence[Source]) -> Data:
    """If there are labels, they have two classes or more."""
    if labels := (data := Data(sources)).scene.labels:
        check_several(labels, " and ".join(dict.fromkeys(str(source.labels) for source in sources if source.labels)))
    return data


def load_with_masks(
    sources: Sequence[Source], train: Name | Sequence[Name], test: Name | Sequence[Name] | None
) -> tuple[Scene, Labels, Labels]:
    """The scene and its train and test masks. Without `test`, `train` names one of the scene's fixed splits."""
    if test is None and len(sources) > 1:
        raise UserError("A fixed split covers one scene, and data lists several. Give one, or name files as masks.")
    if test is None:
        scene, classes = Data([replace(sources[0], labels=None)]).scene, sources[0].classes
        masks = reconcile(load_fixed_split(str(sources[0].scene), str(train), scene), renamed=bool(classes))
        masks = [with_classes(mask, classes, class_ids(*masks)) for mask in masks]
    else:
        grid = train if len(sources) == 1 and isinstance(train, Name) else None  # which may settle a bare cube's axes
        data = Data([replace(source, labels=None, among=grid) for source in sources])
        scene, masks = data.scene, data.masks(train, test)
    return replace(scene, labels=None, notes=scene.notes + masks[0].notes + masks[1].notes), masks[0], masks[1]


def _cubes(images: Sequence[Source]) -> list[Scene]:
    store = Store(len(images))
    scenes: list[Scene] = []
    with unchanging_folders():
        for image in images:
            if isinstance(image.cube, Scene):
                scene = image.cube
            elif image.scene:
                scene = load_scene(image.scene)
                said = (f"The axes of {image.scene} are known, so axes is ignored.",) * bool(image.axes)
                scene = replace(scene, notes=scene.notes + said)
            else:
                assert image.cube
                # Labels can settle a bare array's axes. A folder of georeferenced files need not open them twice.
                mapped = image.among and scenes and scenes[-1].georeference
                grid = None if mapped else image.labels or (None if image.name else image.among)
                scene = read_scene(image.cube, axes=image.axes, labels=grid)
                scene = replace(scene, cube=store.keep(scene.cube))
            scene = replace(overridden(scene, image.drop_bands, image.nodata), name=image.name or "")
            if image.lidar:
                scene = replace(scene, lidar=read_lidar(image.lidar, scene, resample=image.resample))
            scenes.append(scene)
    return scenes
