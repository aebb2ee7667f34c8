"""Keeping a search on a large scene within memory, and its training pixels to a number that an SVM can fit."""

import math
import random
from dataclasses import replace
from typing import Any

import numpy as np

from hsitune.console import duration
from hsitune.data.image import Pixels
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.data.splits.split import Split
from hsitune.data.windows import Windows, is_large
from hsitune.methods.base import Shape
from hsitune.methods.parameters import Domain
from hsitune.pipeline.pipeline import Pipeline
from hsitune.spec.schema import Spec
from hsitune.spec.space import Block, Space
from hsitune.spec.space_parser import is_auto

MOST_BY_DEFAULT = 20_000  # training pixels under a protocol that keeps fields whole
MOST = 60_000  # under a protocol that names its pixels or their number, and in the final fit on every label
MOST_IN_AUTO = 250_000  # in the final fit of `auto`, whose slow members take a sample
LEAST_IN_A_CLASS = 100  # that thinning leaves to each set
NARROWEST_AUTO = 11
SLOW_PIXELS, PATCH_PACE = 250_000, 2000  # from which networks are warned of, and about what AMamNet maps in a second


def affordable(
    spec: Spec, scene: Scene, sensor: Sensor, blocks: tuple[Block, ...], splits: list[Split], widest: int
) -> tuple[list[Split], int, list[str]]:
    """The splits with no more training pixels than trials can take, the window limit to go with them, and notes."""
    notes = []
    if is_large(scene, sensor):
        shape = Shape(len(sensor.kept), len(np.unique(splits[0].train.labels)), sensor.lidar)
        widest = reach = min(widest, widest_window(Space(blocks, shape, widest)))
        while (
            is_auto(spec.space)
            and widest > NARROWEST_AUTO
            and not Windows(splits, widest // 2, scene.sheets).fit(sensor)
        ):
            widest = max(NARROWEST_AUTO, widest * 3 // 4)
        limited = f", so auto keeps to windows up to {widest} pixels wide" if widest < reach else ""
        notes.append(f"The scene is large: trials get the windows around training pixels and a sample of it{limited}.")
    most = MOST_BY_DEFAULT if spec.split.whole_fields else MOST
    kept = _thinned(scene, sensor, splits, widest, most, spec.split.seed)
    if (after := len(kept[0].train)) < (before := len(splits[0].train)):
        notes.append(f"To fit in memory and time, the {before:,} training pixels are thinned at random to {after:,}.")
    if spec.fits_every_label and scene.labels:
        after, before = len(every_label(spec, scene, sensor, widest).train), int(np.count_nonzero(scene.labels.ids))
        if after < before:
            notes.append(f"To fit in memory and time, the final fit takes {after:,} of the {before:,} labelled pixels.")
    return kept, widest, notes


def slow_maps(spec: Spec, scene: Scene, blocks: tuple[Block, ...]) -> list[str]:
    """A warning, before any time is spent, where the winner may take long to map the scene."""
    models = {option.method for block in blocks for option in block.options["model"]}
    names = sorted(model.name for model in models if getattr(model, "patchwise", False))
    if is_auto(spec.space) or not names or (pixels := math.prod(scene.size)) < SLOW_PIXELS:
        return []
    return [
        f"Without a GPU, {', '.join(names)} may take long to map the scene's {pixels:,} pixels: a network that goes "
        f"patch by patch needs {duration(pixels / PATCH_PACE)} of one core at {PATCH_PACE:,} pixels a second. The "
        "network fcn and `space: auto` are far faster, and search.objective: [oa, predict_time] weighs the time."
    ]


def every_label(spec: Spec, scene: Scene, sensor: Sensor, widest: int) -> Split:
    """What the registered model is fitted on, if `Spec.fits_every_label`."""
    assert scene.labels is not None
    pixels = Pixels.of(scene.labels.ids)
    most = MOST_IN_AUTO if spec.steered else MOST
    return _thinned(scene, sensor, [Split(pixels, (), pixels[np.arange(0)])], widest, most, seed=0)[0]


def _thinned(scene: Scene, sensor: Sensor, splits: list[Split], widest: int, most: int, seed: int) -> list[Split]:
    if is_large(scene, sensor) and not (windows := Windows(splits, widest // 2, scene.sheets)).fit(sensor):
        splits = windows.affordable(sensor, seed)
    return [split.thinned(min(1, most / len(split.train)), seed, LEAST_IN_A_CLASS) for split in splits]


def widest_window(space: Space) -> int:
    """The widest filter plus the widest model, each tried at the ends of its ranges and at random within them."""
    rng = random.Random(0)

    def at_an_end(name: str, domain: Domain, default: Any) -> Any:
        return rng.choice(domain.extremes) if rng.random() < 0.9 else domain.draw(rng)

    def widest(block: Block, stage: str) -> int:
        bare = {name: tuple(replace(option, domains={}) for option in listed) for name, listed in block.options.items()}
        found = 1
        for option in block.options[stage]:
            alone = replace(space, blocks=(Block(bare).only(option),), widest=10**6)
            settings = (alone.walk(at_an_end) for _ in range(100 if option.domains else 1))
            found = max(found, *(getattr(Pipeline.of(setting.params), stage).window for setting in settings))
        return found

    return max(widest(block, "filter") + widest(block, "model") - 1 for block in space.blocks)
