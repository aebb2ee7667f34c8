"""The accuracy of some bands on pixels that played no part in choosing them, beside the baselines."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.data.labels import Labels, class_sizes
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.data.splits.spatial import SpatialSplitter
from hsitune.data.splits.split import fraction_split
from hsitune.data.survey import strips
from hsitune.errors import UserError
from hsitune.methods.classical.svm import SVM
from hsitune.training.context import Context
from hsitune.training.metrics import confusion_matrix, overall_scores

SHARE, GAP = 0.6, 10  # those of a spec's spatial split
MOST_TRAIN, MOST_TEST = 3000, 20_000  # pixels that the SVM takes
BLOCK = 16  # the side of the squares that count as independent of each other


@dataclass(frozen=True)
class HeldOut:
    split: str  # spatial or random
    train: int
    test: int
    untested: list[int]  # classes with no test pixel
    selected: dict[str, float]  # oa, aa and kappa
    uniform: dict[str, float]
    all_bands: dict[str, float]
    gain_interval: tuple[float, float] | None  # 95%, for the selected bands' OA less even spacing's


def held_out(
    scene: Scene, sensor: Sensor, labels: Labels, select: Callable[[Pixels], np.ndarray], even: np.ndarray, seed: int
) -> HeldOut | None:
    """`select` gets the training pixels alone. It and `even` give places among the sensor's kept bands."""
    if not (split := _split(labels, seed)):
        return None
    protocol, train, test = split
    choices = select(train), even, np.arange(len(sensor.kept))
    classes = np.array(list(class_sizes(labels.ids)))
    train, test = (_some(*part, seed).indexed(classes) for part in ((train, MOST_TRAIN), (test, MOST_TEST)))
    known, unknown = _spectra(scene, sensor, train), _spectra(scene, sensor, test)
    predictions = [_classify(known[:, bands], train.labels, unknown[:, bands], len(classes)) for bands in choices]
    overall = [overall_scores(confusion_matrix(test.labels, predicted, len(classes))) for predicted in predictions]
    ours, uniform, every = ({name: scores[name] for name in ("oa", "aa", "kappa")} for scores in overall)
    gains = (predictions[0] == test.labels).astype(int) - (predictions[1] == test.labels)
    untested = np.delete(classes, test.labels).tolist()
    return HeldOut(protocol, len(train), len(test), untested, ours, uniform, every, _interval(gains, test))


def _split(labels: Labels, seed: int) -> tuple[str, Pixels, Pixels] | None:
    """Spatial if that tests half the classes and a tenth of the pixels due."""
    spatial = SpatialSplitter(labels, SHARE, GAP, seed)
    trained, tested = (len(np.unique(part.labels)) for part in (spatial.train, spatial.test))
    if tested >= max(2, trained / 2) and len(spatial.test) >= 0.1 * (1 - SHARE) * spatial.labelled:
        return "spatial", spatial.train, spatial.test
    try:
        split = fraction_split(labels.ids, SHARE, 0.2, 1, seed)
    except UserError:  # no class has three pixels
        return None
    return "random", split.train, split.test


def _some(pixels: Pixels, most: int, seed: int) -> Pixels:
    """About `most` of them, in the same order, with every class kept."""
    luck = np.random.default_rng(seed).random(len(pixels))
    _, place, sizes = np.unique(pixels.labels, return_inverse=True, return_counts=True)
    return pixels[luck < np.maximum(most / len(pixels), 20 / sizes[place])]


def _spectra(scene: Scene, sensor: Sensor, pixels: Pixels) -> np.ndarray:
    spectra = np.empty((len(pixels), len(sensor.kept)), np.float32)
    for strip in strips(scene):
        if (inside := (pixels.rows >= strip.start) & (pixels.rows < strip.stop)).any():
            spectra[inside] = sensor.read(scene, strip).values[
                pixels.rows[inside] - strip.start, pixels.columns[inside]
            ]
    return spectra


def _classify(known: np.ndarray, labels: np.ndarray, unknown: np.ndarray, classes: int) -> np.ndarray:
    """With the default SVM. Each set of spectra is handed over as an image one pixel high."""
    svm = SVM()
    next(svm.fit(Image.of(known[None]), Pixels(0 * labels, np.arange(len(labels)), labels), classes, Context()))
    return svm.predict(Image.of(unknown[None]), np.zeros(len(unknown), int), np.arange(len(unknown))).argmax(1)


def _interval(gains: np.ndarray, pixels: Pixels) -> tuple[float, float] | None:
    """For the mean gain, from its spread between blocks, since neighbouring pixels are not independent."""
    from scipy.special import stdtrit

    _, block = np.unique(pixels.rows // BLOCK + 1j * (pixels.columns // BLOCK), return_inverse=True)
    if (blocks := block.max() + 1) < 3:
        return None
    error = np.linalg.norm(np.bincount(block, gains - gains.mean())) * np.sqrt(blocks / (blocks - 1)) / len(gains)
    reach = stdtrit(blocks - 1, 0.975) * error
    return float(gains.mean() - reach), float(gains.mean() + reach)
