"""Generated scenes with the brightness, mixtures and spectra of real ground, and a model of one."""

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.scene import Scene
from hsitune.data.survey import survey
from hsitune.data.training_set import TrainingSet
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.pipeline.validation import refit
from hsitune.training.context import Context

CENTRES = tuple(np.arange(400.0, 1000, 10))
WATER, SOIL, CROP, FOREST = 1, 2, 3, 4
PARAMS = {"reduce": "pca", "reduce.n_bands": 6, "filter": "gaussian", "filter.sigma": 1.5, "model": "shrunken_lda"}


def landscape(seed=0, centres=CENTRES, labels=None, noise=0.002):
    """Reflectance and labels. The ground depends on the seed alone, whichever bands sample it."""
    rng, nm = np.random.default_rng(seed), np.array(centres)
    labels = 1 + (np.indices((48, 48)) // 12 * np.array([2, 1])[:, None, None]).sum(0) % 4 if labels is None else labels
    leaf = 0.04 + 0.05 * np.exp(-(((nm - 550) / 30) ** 2)) + 0.4 / (1 + np.exp((715 - nm) / 12))
    soil, water = 0.08 + nm / 4000 - 0.03 * np.exp(-(((nm - 880) / 50) ** 2)), 0.01 + 0.05 * np.exp((400 - nm) / 150)
    cover = np.array([0, 0, 0.1, 0.65, 0.9])[labels] + rng.normal(0, 0.04, labels.shape)
    land = cover[..., None] * leaf + (1 - cover[..., None]) * soil
    cube = np.where(labels[..., None] == WATER, water, land) * rng.uniform(0.9, 1.1, (*labels.shape, 1))
    return (cube + rng.normal(0, noise, cube.shape)).astype(np.float32), labels


def hazy(cube):
    along = np.linspace(0, 1, cube.shape[-1])
    return (cube * (0.8 + 0.1 * np.sin(5 * along)) + 0.06 * np.exp(-3 * along)).astype(np.float32)


def trained(scene=None, params=PARAMS):
    """On `landscape()`, or on that ground as another scene shows it."""
    cube, labels = landscape()
    found, pixels = survey(scene := scene or Scene(cube, CENTRES)), Pixels.of(labels)
    classes = np.unique(labels)
    data = TrainingSet(found.sensor.read(scene), found.digest, pixels.indexed(classes), classes, ())
    members = [refit(params, 1, data, Context(), Cache())]
    return Model(found.sensor, tuple(classes.tolist()), members, appearance=found.appearance)
