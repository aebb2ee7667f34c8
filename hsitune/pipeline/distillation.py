"""One small pipeline that has learned a blend's map, and makes it several times as fast (Hinton et al., 2015).

It learns from the blend's probabilities all over the scene, so it has far more examples than there are labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import nn
from torch.optim.adam import adam

from hsitune.data.image import Image
from hsitune.data.scene import Scene
from hsitune.data.training_set import TrainingSet
from hsitune.data.windows import is_large
from hsitune.kernels.threads import threads
from hsitune.methods.base import Shape
from hsitune.methods.classical.pixel_mlp import PixelMLP
from hsitune.pipeline.blend import Blend
from hsitune.pipeline.model import Model, Tile
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.training.context import Context
from hsitune.training.loop import Recipe

LESSONS, CHECKS = 40_000, 10_000  # pixels from anywhere
NEAR, NEAR_LESSONS = 5, 10_000  # the side of a square around each label, for rare classes, and pixels from those
SIDE, LESSON_TILES, CHECK_TILES = 128, 48, 12  # of a large scene, which the blend does not classify whole
COMPONENTS, RADIUS, WIDTH = 32, 30, 128
STEPS = 1200
RECIPE = Recipe(epochs=1, batch_size=256, lr=1e-2, schedule="cosine", warmup=0.03)
LESSON, CHECK = 1, 2  # bits of a pixel's role


@dataclass(frozen=True, eq=False)
class Student:
    model: Model
    theirs: np.ndarray  # the blend's probabilities, on pixels that were drawn apart from the lessons
    ours: np.ndarray  # its own there
    forgot: bool  # whether it never gives a class that the blend gave in the lessons

    @property
    def agreement(self) -> float:
        return float((self.ours.argmax(1) == self.theirs.argmax(1)).mean())

    @property
    def errors(self) -> float:
        """The share of its map that is wrong, as far as the blend's calibrated probabilities tell."""
        return 1 - float(self.theirs[np.arange(len(self.ours)), self.ours.argmax(1)].mean())

    @property
    def their_errors(self) -> float:
        return 1 - float(self.theirs.max(1).mean())


def distil(blend: Model, scene: Scene, data: TrainingSet, context: Context) -> Student | None:
    """`data` is what the blend was fitted on. None if the scene is too bare to learn from and check."""
    pipeline = _unfitted(blend, data.image)
    if pipeline.reduce.problem(Shape(data.image.bands, len(blend.classes))):
        return None
    pipeline.reduce.fit(data.image, None, context)
    pipeline.filter.fit(pipeline.reduce.apply(data.image))
    roles, parts = [], []

    def tiles() -> Iterator[Tile]:
        for tile, role in _tiles(blend, scene, data, np.random.default_rng(context.seed)):
            roles.append(role[tile.wanted])
            yield tile

    for tile, found in blend.classified(tiles()):
        image = pipeline.reduce.apply(tile.image).sheetwise(pipeline.filter.apply)
        parts.append((image.channels(*tile.pixels), found))
    channels, targets = (np.concatenate(each) for each in zip(*parts, strict=True))
    lessons, checks = (np.flatnonzero(np.concatenate(roles) & role) for role in (LESSON, CHECK))
    if not (len(lessons) and len(checks)):
        return None

    spectra, lidar = np.split(channels[:, None], [image.bands], axis=-1)
    column, mlp = Image.of(spectra, lidar if lidar.size else None), pipeline.model
    assert isinstance(mlp, PixelMLP)
    mlp.fit_inputs(column, len(blend.classes))
    features = mlp.inputs(column)[:, 0]
    with threads(1):  # each step is too small to share
        _teach(mlp, features[lessons], targets[lessons], context.seed)
    ours = mlp.probabilities(features)
    forgot = len(np.setdiff1d(targets[lessons].argmax(1), ours.argmax(1))) > 0
    model = replace(blend, members=[pipeline], blend=Blend((1.0,), (1.0,)))
    return Student(model, targets[checks], ours[checks], forgot)


def _unfitted(blend: Model, image: Image) -> Pipeline:
    """It looks no further than the blend, and takes LiDAR only if that does."""
    params: Params = {"reduce": "mixed", "reduce.n_bands": min(COMPONENTS, 3 * image.bands // 2)}
    if radius := min(RADIUS, blend.window // 2):
        params |= {"filter": "multiscale", "filter.radius": radius}
    params |= {"model": "pixel_mlp", "model.width": WIDTH, "model.scaling": "root"}
    return Pipeline.of(params | {"model.sources": "all" if blend.sensor.lidar else "hsi"})


def _tiles(
    blend: Model, scene: Scene, data: TrainingSet, rng: np.random.Generator
) -> Iterator[tuple[Tile, np.ndarray]]:
    """Each with its pixels' roles. A large scene is checked on other tiles than those of the lessons, if it has any."""
    near = np.zeros(data.image.valid.shape, bool)
    near[data.pixels.rows, data.pixels.columns] = True
    near = maximum_filter(near, NEAR) & data.image.valid
    near[near] = rng.random(count := np.count_nonzero(near)) * count < NEAR_LESSONS
    roles, large = np.zeros(scene.size, np.uint8), is_large(scene, blend.sensor)
    windows = blend.windows(scene, side=(side := SIDE if large else None))
    order = rng.permutation(len(windows))
    for role, pixels, places in ((LESSON, LESSONS, order[:LESSON_TILES]), (CHECK, CHECKS, order[-CHECK_TILES:])):
        parts = [roles[windows[place]] for place in (places if large else order)]
        share = pixels / sum(part.size for part in parts)
        for part in parts:
            part[rng.random(part.shape) < share] |= role
    if large:  # its labels' surroundings lie side by side in an image of their own
        for top in range(0, len(near), SIDE):
            rows, above = slice(top, top + SIDE), min(top, reach := blend.window // 2)
            strip = data.image.cropped(slice(top - above, rows.stop + reach))
            strip = strip if blend.sensor.lidar else replace(strip, lidar=None)
            yield Tile(rows, slice(None), strip, near[rows], (above, 0)), near[rows] * np.uint8(LESSON)
    else:
        roles[near] |= LESSON
    yield from ((tile, roles[tile.rows, tile.columns]) for tile in blend.tiles(scene, roles > 0, side))


def _teach(mlp: PixelMLP, features: np.ndarray, targets: np.ndarray, seed: int) -> None:
    """A class is shown by the root of its share, so that rare ones are learned too.

    Adam is called as a function: torch's optimizer classes import its compiler, which takes longer than all of this.
    """
    odds = np.bincount(likeliest := targets.argmax(1))[likeliest] ** -0.5
    batches = np.random.default_rng(seed).choice(len(odds), (STEPS, RECIPE.batch_size), p=odds / odds.sum())
    torch.manual_seed(seed)
    layers = nn.Linear(features.shape[1], mlp.width), nn.Linear(mlp.width, targets.shape[1])
    weights = list((network := nn.Sequential(layers[0], nn.ReLU(), layers[1])).parameters())
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    update = partial(adam, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False, fused=True)
    for step, batch in enumerate(batches):
        loss = nn.functional.cross_entropy(network(torch.from_numpy(features[batch])), torch.from_numpy(targets[batch]))
        gradients = list(torch.autograd.grad(loss, weights))
        update([*weights], gradients, means, squares, [], counts, lr=RECIPE.rate(step, STEPS))
    mlp.hidden_, mlp.weights_ = (layer.weight.detach().numpy().T.copy() for layer in layers)
    mlp.biases_, mlp.intercepts_ = (layer.bias.detach().numpy() for layer in layers)
    mlp.seen_ = np.arange(targets.shape[1])
