"""One check for every method, built in or not."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods import registry
from hsitune.methods.base import STAGES, Method, Shape
from hsitune.methods.classifier import Classifier
from hsitune.methods.filters.base import Filter
from hsitune.methods.reducers.base import Reducer
from hsitune.methods.selectors.base import Selector
from hsitune.methods.storage import dump_method, load_method
from hsitune.training.context import Context

# Bands, classes and training pixels: one more than a batch of 64, and fewer than one.
CASES = ((31, 3, 65), (5, 2, 20), (103, 2, 20))
SIDE = 24


def check_method(method: str | type[Method], **params: Any) -> list[str]:
    """What is wrong with a registered method, as sentences: an empty list if nothing is.

    It is fitted, for one epoch unless `params` say otherwise, on tiny generated scenes.
    """
    if isinstance(method, str):
        method = registry.find(next((stage for stage in STAGES if method in registry.names(stage)), "model"), method)
    faults = list(_space_faults(method))
    params = ({"epochs": 1} if "epochs" in method.parameters else {}) | params
    refusals = []
    for case, (bands, classes, samples) in enumerate(CASES):
        shapes = [Shape(bands, classes, lidar, samples) for lidar in (0, 1)]
        settings = [(method(**method(**params).defaults_for(shape) | params), shape) for shape in shapes]
        runnable = [(setting, shape) for setting, shape in settings if not setting.problem(shape)]
        if not runnable:
            refusals.append(settings[0][0].problem(shapes[0]))
            continue
        try:
            found = list(_faults(*runnable[0], thorough=case == len(refusals)))
        except Exception as error:
            found = [f"it raised {type(error).__name__}: {error}. If it cannot run so, say that in `problem`"]
        faults += [f"With {bands} bands, {classes} classes and {samples} training pixels, {text}." for text in found]
    if len(refusals) == len(CASES):
        faults.append(f"It refuses every test scene: {refusals[0]}.")
    return faults


def _space_faults(method: type[Method]) -> Iterator[str]:
    for name, domain in method.default_space().items():
        try:
            parsed = [method.parameters[name].parse(value) for value in domain.extremes]
        except (KeyError, ValueError) as error:
            yield f"Its space holds a value that {name} does not take: {error}"
            continue
        if list(map(type, parsed)) != list(map(type, domain.extremes)):
            yield f"Its space gives {name} values of another type than its default's."


def _scene(shape: Shape) -> tuple[Image, Pixels]:
    """Stripes of classes with a no-data hole, and training pixels that include a corner."""
    rng = np.random.default_rng(0)
    labels = np.indices((SIDE, SIDE))[1] * shape.classes // SIDE
    values = rng.normal(size=(shape.classes, shape.bands))[labels] + rng.normal(5, 0.3, (SIDE, SIDE, shape.bands))
    valid = np.ones((SIDE, SIDE), bool)
    valid[10:12, 10:12] = False
    lidar = rng.normal(labels[..., None], 0.3).astype(np.float32) if shape.lidar else None
    image = Image((values * valid[..., None]).astype(np.float32), valid, lidar)
    image.values.flags.writeable = False  # as in a worker
    flat = np.r_[0, rng.choice(np.flatnonzero(valid)[1:], shape.samples - 1, replace=False)]
    rows, columns = np.divmod(flat, SIDE)
    return image, Pixels(rows, columns, labels[rows, columns])


def _fit(method: Any, image: Image, train: Pixels, shape: Shape) -> int:
    """Returns the number of steps taken."""
    if isinstance(method, Classifier):
        return len(list(method.fit(image, train, shape.classes, Context())))
    if isinstance(method, Reducer):
        method.fit(image, train if method.supervised else None, Context())
    else:
        method.fit(image)
    return 1


def _output(method: Any, image: Image, pixels: Pixels) -> np.ndarray:
    if isinstance(method, Classifier):
        return method.predict(image, pixels.rows, pixels.columns)
    return method.apply(image).values[pixels.rows, pixels.columns]


def _close(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return ours.shape == theirs.shape and np.allclose(ours, theirs, atol=2e-3 * np.abs(ours).max())


def _faults(method: Method, shape: Shape, thorough: bool) -> Iterator[str]:
    image, train = _scene(shape)
    steps = _fit(method, image, train, shape)
    pixels = train[np.arange(9)]
    output = _output(method, image, pixels)
    width = method.filtered(shape).bands if isinstance(method, Filter) else shape.classes
    expected = len(pixels), method.out_bands(shape) if isinstance(method, Reducer) else width
    if output.shape != expected:
        yield f"its output's shape is {output.shape}, not {expected}"
        return
    if not np.isfinite(output).all():
        yield "its output is not finite"
        return
    if isinstance(method, Classifier):
        if steps != method.steps:
            yield f"it took {steps} steps and announced {method.steps}"
        if output.min() < 0 or not np.allclose(output.sum(1), 1, atol=1e-3):
            yield "its probabilities do not add up to 1"
    if isinstance(method, Selector) and len(set(method.selected.tolist())) != method.n_bands:
        yield "it picks a band twice"
    if thorough:
        yield from _consistency_faults(method, image, pixels, output)
        twin = type(method)(**method.params)
        _fit(twin, image, train, shape)
        if not _close(output, _output(twin, image, pixels)):
            yield "two fits with one seed differ: draw random numbers from torch, or from `context.seed`"


def _consistency_faults(method: Method, image: Image, pixels: Pixels, output: np.ndarray) -> Iterator[str]:
    if not _close(output, _output(load_method(dump_method(method)), image, pixels)):
        yield "its output changes after saving and loading: keep state in weights, buffers or names ending in _"
    # One pixel alone, in an image where everything beyond its window, and all no-data, has changed.
    one = pixels[np.array([1])]
    distance = np.abs(np.indices(image.valid.shape) - np.array([one.rows, one.columns])[..., None]).max(0)
    foreign = (distance > method.window // 2) | ~image.valid
    altered = image.with_values(np.where(foreign[..., None], 3 * image.values + 7, image.values))
    if not _close(output[1:2], _output(method, image, one)):
        yield "a pixel's output alone differs from its output in a batch"
    elif not _close(output[1:2], _output(method, altered, one)):
        kind = "reach" if isinstance(method, Filter) else "window"
        yield f"a pixel's output depends on no-data, or on pixels beyond its {kind}"
