"""Bringing images from one sensor to common terms: the same bands, units and no-data."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsitune.data.fill import Fill
from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import SAMPLED_PIXELS, Scene
from hsitune.data.sensor import DRIFT
from hsitune.data.units import BRIGHTNESS_RATIO, Factor, Look, Units, apart, level_of
from hsitune.errors import UserError

FEW = 8  # images, which are each searched for undeclared fill. More share that many samples
READ_VALUES = 1_000_000


def unified(scenes: Sequence[Scene]) -> tuple[list[Scene], list[str]]:
    """The scenes, all stored alike in the first one's units; and notes."""
    bad = {band for scene in scenes for band in scene.bad_bands}
    wavelengths = _one_sensor(scenes, bad)
    samples = [scene.sample if len(scenes) <= FEW else _glimpse(scene, len(scenes)) for scene in scenes]
    for sample in samples:
        present = np.isfinite(sample).sum(0)
        bad.update(np.flatnonzero(present < present.max() / 2).tolist())
    units, notes = _settled_units(scenes, samples)
    fwhm = next((scene.fwhm for scene in scenes if scene.fwhm), None)
    shared = [
        replace(scene, wavelengths=wavelengths, fwhm=fwhm, bad_bands=tuple(sorted(bad)), scale=scale, offset=offset)
        for scene, (scale, offset) in zip(scenes, units, strict=True)
    ]
    return stored_alike(shared), notes


def stored_alike(scenes: Sequence[Scene]) -> list[Scene]:
    """Unless they are already, as float32 in the first one's stored units, with NaN for no-data."""
    first = scenes[0]
    if len({(scene.cube.dtype, str(scene.nodata), scene.scale, scene.offset) for scene in scenes}) == 1:
        return list(scenes)
    nodata = first.nodata if all(scene.nodata == first.nodata for scene in scenes) else None

    def converted(scene: Scene) -> Scene:
        change = scene.units.into(first.units)

        def read(window: Window) -> np.ndarray:
            return change.apply(scene.measured(*window[:2]))[..., window[2]]

        cube = LazyArray(scene.cube.shape, np.dtype(np.float32), read)
        return replace(scene, cube=cube, nodata=nodata, scale=first.scale, offset=first.offset)

    return [converted(scene) for scene in scenes]


def _glimpse(scene: Scene, among: int) -> np.ndarray:
    """As `Scene.sample`, of about its share of the pixels."""
    side = max(6, math.isqrt(FEW * SAMPLED_PIXELS // among))
    rows, columns = (slice(step // 2, None, step) for step in (max(1, length // side) for length in scene.size))
    whole = math.prod(scene.cube.shape) <= READ_VALUES  # a file on disk would read all between the rows too
    runs = [rows] if whole else [slice(row, row + 1) for row in range(scene.size[0])[rows]]
    stored = np.concatenate([scene.cube[run, columns] for run in runs])
    return Fill().blanked(stored, scene.nodata, scene.shown(rows, columns)).reshape(-1, scene.bands)


def _one_sensor(scenes: Sequence[Scene], bad: set[int]) -> tuple[float, ...] | None:
    """The wavelengths that the scenes share."""
    first, remedy = scenes[0], "Scenes in one study must come from one sensor, with the same bands."
    channels = [0 if scene.lidar is None else scene.lidar.shape[2] for scene in scenes]
    for scene, count in zip(scenes, channels, strict=True):
        if scene.bands != first.bands:
            raise UserError(
                f"Scene {scene.name} has {scene.bands} bands, and scene {first.name} has {first.bands}. {remedy} If "
                "one is no cube, pick the cubes with a pattern such as 'tiles/*_hsi.tif'."
            )
        if count != channels[0]:
            raise UserError(
                f"Scene {scene.name} has {count} LiDAR channel(s), and scene {first.name} has {channels[0]}. Give the "
                "same LiDAR product for every scene, or for none."
            )
    known = {scene.wavelengths: scene.name for scene in reversed(scenes) if scene.wavelengths}
    ours = next((scene.wavelengths for scene in scenes if scene.wavelengths), None)
    for theirs, name in known.items() if first.bands > 1 else ():
        assert ours
        drift = np.abs(np.subtract(ours, theirs))
        drift[list(bad)] = 0
        if drift[band := int(drift.argmax())] > DRIFT * np.median(np.abs(np.diff(ours))):
            raise UserError(
                f"The wavelengths differ: band {band} is at {theirs[band]:g} nm in scene {name}, and at "
                f"{ours[band]:g} nm in scene {known[ours]}. {remedy}"
            )
    return ours


def _settled_units(
    scenes: Sequence[Scene], samples: Sequence[np.ndarray]
) -> tuple[list[tuple[Factor, Factor]], list[str]]:
    """Each scene's scale and offset, and notes."""
    usual = next((place for place, scene in enumerate(scenes) if scene.states_units), 0)
    stated = [(scene.scale, scene.offset) for scene in scenes]

    def values(place: int, units: tuple[Factor, Factor]) -> np.ndarray:
        return Units.of(scenes[0].bands, *units).apply(samples[place].copy())

    def guessed(place: int) -> tuple[Factor, Factor]:
        """A file that states no units is either stored like the others, or holds physical values already."""
        choices = stated[usual], (1.0, None)
        return min(choices, key=lambda units: Look.of(values(place, units)).distance(model))

    model = Look.of(values(usual, stated[usual]))
    chosen = [guessed(place) if any(stated[usual]) and not any(units) else units for place, units in enumerate(stated)]
    levels, notes = [level_of(values(*each)) for each in enumerate(chosen)], []
    middle = np.argsort(levels)[max(0, int(np.isfinite(levels).sum()) - 1) // 2]
    for scene, units, own in zip(scenes, chosen, levels, strict=True):
        if apart(own, levels[middle]) > np.log(BRIGHTNESS_RATIO):
            raise UserError(
                f"Scene {scene.name}'s values are about {own:.3g}, and scene {scenes[middle].name}'s about "
                f"{levels[middle]:.3g}. Save them in the same units, or state each file's scale factor and no-data "
                "value."
            )
        if scenes[usual].states_units and not scene.states_units:
            held = f"values stored as in scene {scenes[usual].name}" if units == stated[usual] else "physical values"
            notes.append(f"Scene {scene.name} states no scale, and is taken to hold {held}.")
    return chosen, notes
