"""What trials are handed: an image and its training pixels, and never a test label."""

from dataclasses import dataclass

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.data.splits.split import Split, digest
from hsitune.data.windows import Windows, is_large


@dataclass(frozen=True, eq=False)
class TrainingSet:
    image: Image
    image_key: str  # names the image in caches
    pixels: Pixels  # positions in `image`; labels are places in `classes`
    classes: np.ndarray  # the user's ids, sorted
    folds: tuple[tuple[np.ndarray, np.ndarray], ...]
    nested: bool = False  # the validation pixels give the reported score too
    repeat: int = 0  # added to the seed of its fits, so that repeats show a model's luck as well as the split's

    @property
    def truth(self) -> np.ndarray:
        """The labels of every fold's validation pixels, fold after fold."""
        return np.concatenate([self.pixels.labels[held] for _, held in self.folds])


def training_sets(scene: Scene, sensor: Sensor, key: str, splits: list[Split], margin: int) -> list[TrainingSet]:
    """One set for each split. `margin` is how far around a training pixel any pipeline will look."""
    if is_large(scene, sensor):
        windows = Windows(splits, margin, scene.sheets)
        (image, placed), key = windows.pack(scene, sensor), digest(key, windows.starts, windows.stops)
    else:
        image, placed, key = sensor.read(scene), [split.train for split in splits], digest(key)
    sets = []
    for split, pixels in zip(splits, placed, strict=True):
        classes = np.unique(pixels.labels)
        sets.append(TrainingSet(image, key, pixels.indexed(classes), classes, split.folds, split.nested))
    return sets
