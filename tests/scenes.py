"""Small generated scenes."""

import numpy as np

from hsitune.data.image import Image
from hsitune.data.splits.split import per_class_split
from hsitune.data.training_set import TrainingSet


def generate(size=(40, 40), bands=12, ids=(1, 2, 3, 4), field=10, noise=0.3, seed=0):
    """A float32 cube and its labels: square fields, each class with a smooth spectrum of its own, plus noise."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(size) // field
    classes = (rows * (len(ids) // 2 + 1) + columns) % len(ids)
    phases = np.arange(len(ids))[:, None] * 2 * np.pi / len(ids)
    spectra = 3 + np.sin(np.linspace(0, 5, bands) + phases)
    cube = spectra[classes] + noise * rng.normal(size=(*size, bands))
    return cube.astype(np.float32), np.array(ids)[classes]


def training_set(cube, labels, per_class=15, folds=1, lidar=None):
    """What a trial is handed, for tests that need no Ray."""
    split = per_class_split(labels, per_class, None, 0.2, folds, seed=0)
    classes = np.unique(split.train.labels)
    pixels = split.train.indexed(classes)
    return TrainingSet(Image.of(cube, lidar), "generated", pixels, classes, split.folds)


def write_scene(folder, space=None, search=None, **options):
    """Save a generated scene, and return a spec for it as a dict."""
    cube, labels = generate(**options)
    np.save(folder / "cube.npy", cube)
    np.save(folder / "labels.npy", labels)
    return {
        "name": "field",
        "data": {"cube": str(folder / "cube.npy"), "labels": str(folder / "labels.npy")},
        "split": {"protocol": "per_class", "train": 20},
        "space": space or {"model": {"knn": {"k": [1, 3]}}},
        "search": search or {"trials": 2},
    }
