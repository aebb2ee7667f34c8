"""From a description of files to one scene with its labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hsitune.data.catalogue import load_scene
from hsitune.data.readers import read_labels, read_scene
from hsitune.data.scene import Labels, Scene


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


def load_sources(sources: Sequence[Source]) -> Scene:
    (source,) = sources
    scene = load_scene(source.scene) if source.scene else read_scene(str(source.cube))
    return replace(scene, labels=read_labels(source.labels, scene)) if source.labels else scene


def load_with_masks(sources: Sequence[Source], train: str, test: str | None) -> tuple[Scene, Labels, Labels]:
    """The scene and its train and test masks. Without `test`, `train` names one of the scene's fixed splits."""
    scene = load_sources(sources)
    return scene, read_labels(train, scene), read_labels(str(test), scene)
