"""Several scenes from one sensor as one scene, each below the last."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsitune.data.classes import reconcile
from hsitune.data.labels import Labels
from hsitune.data.lazy import LazyArray, Window, settled
from hsitune.data.scene import Scene
from hsitune.data.sensor import DRIFT
from hsitune.data.units import BRIGHTNESS_RATIO, Factor, Look, Units, apart
from hsitune.errors import UserError

GAP = 129  # rows of no-data between scenes: the widest window, so none sees two scenes


def stack(scenes: Sequence[Scene], renamed: bool = False) -> Scene:
    """The cube is float32 in the first scene's stored units, with NaN for no-data."""
    first = scenes[0]
    bad = {band for scene in scenes for band in scene.bad_bands}
    wavelengths = _one_sensor(scenes, bad)
    samples = [scene.sample for scene in scenes]
    for sample in samples:
        present = np.isfinite(sample).sum(0)
        bad.update(np.flatnonzero(present < present.max() / 2).tolist())
    changes, (scale, offset), notes = _common_units(scenes, samples)
    tops = np.cumsum([0, *(scene.size[0] + GAP for scene in scenes)]).tolist()
    size = tops.pop() - GAP, max(scene.size[1] for scene in scenes)

    def read(window: Window) -> np.ndarray:
        rows, columns, bands = window
        values = np.full([part.stop - part.start for part in window], np.nan, np.float32)
        for scene, top, change in zip(scenes, tops, changes, strict=True):
            start, stop = max(rows.start, top), min(rows.stop, top + scene.size[0])
            if start < stop and columns.start < scene.size[1]:
                part = change.apply(scene.measured(slice(start - top, stop - top), columns))[..., bands]
                values[start - rows.start : stop - rows.start, : part.shape[1]] = part
        return values

    def placed(layers: Sequence[np.ndarray], empty: float) -> np.ndarray:
        whole = np.full((*size, *layers[0].shape[2:]), empty, layers[0].dtype)
        for layer, top in zip(layers, tops, strict=True):
            whole[top : top + len(layer), : layer.shape[1]] = layer
        return whole

    labels = None
    if any(scene.labels for scene in scenes):
        parts = reconcile([scene.labels or Labels(np.zeros(scene.size, np.int32)) for scene in scenes], renamed)
        polygons = placed(_polygons(parts), 0) if any(part.polygons is not None for part in parts) else None
        labels = replace(parts[0], ids=placed([part.ids for part in parts], 0), polygons=polygons, notes=())
    lidars = [scene.lidar for scene in scenes if scene.lidar is not None]
    notes += [f"Scene {number}: {note}" for number, scene in enumerate(scenes, 1) for note in scene.notes]
    return Scene(
        settled(LazyArray((*size, first.bands), np.dtype(np.float32), read)),
        wavelengths,
        tuple(sorted(bad)),
        first.nodata if all(scene.nodata == first.nodata for scene in scenes) else None,
        scale,
        offset=offset,
        lidar=placed(lidars, np.nan) if lidars else None,
        labels=labels,
        credit=" ".join(dict.fromkeys(scene.credit for scene in scenes if scene.credit)),
        notes=tuple(notes),
        parts=tuple((top, *scene.size) for scene, top in zip(scenes, tops, strict=True)),
    )


def _one_sensor(scenes: Sequence[Scene], bad: set[int]) -> tuple[float, ...] | None:
    """The wavelengths that the scenes share."""
    remedy = "Scenes in one study must come from one sensor, with the same bands."
    channels = [0 if scene.lidar is None else scene.lidar.shape[2] for scene in scenes]
    for number, scene in enumerate(scenes, 1):
        if scene.bands != scenes[0].bands:
            raise UserError(f"Scene {number} has {scene.bands} bands, and scene 1 has {scenes[0].bands}. {remedy}")
        if channels[number - 1] != channels[0]:
            raise UserError(
                f"Scene {number} has {channels[number - 1]} LiDAR channel(s), and scene 1 has {channels[0]}. Give "
                "the same LiDAR product for every scene, or for none."
            )
    known = [(number, scene.wavelengths) for number, scene in enumerate(scenes, 1) if scene.wavelengths]
    for number, theirs in known[1:] if scenes[0].bands > 1 else ():
        reference, ours = known[0]
        drift = np.abs(np.subtract(ours, theirs))
        drift[list(bad)] = 0
        if drift[band := int(drift.argmax())] > DRIFT * np.median(np.abs(np.diff(ours))):
            raise UserError(
                f"The wavelengths differ: band {band} is at {theirs[band]:g} nm in scene {number}, and at "
                f"{ours[band]:g} nm in scene {reference}. {remedy}"
            )
    return known[0][1] if known else None


def _common_units(
    scenes: Sequence[Scene], samples: Sequence[np.ndarray]
) -> tuple[list[Units], tuple[Factor, Factor], list[str]]:
    """What brings each scene to the first one's stored units, the scale and offset of those, and notes."""
    bands = scenes[0].bands
    usual = next((place for place, scene in enumerate(scenes) if scene.states_units), 0)

    def look(place: int, units: tuple[Factor, Factor]) -> Look:
        return Look.of(Units.of(bands, *units).apply(samples[place].copy()))

    def guessed(place: int) -> tuple[Factor, Factor]:
        """A file that states no units is either stored like the others, or holds physical values already."""
        choices = stated[usual], (1.0, None)
        return min(choices, key=lambda units: look(place, units).distance(look(usual, stated[usual])))

    stated = [(scene.scale, scene.offset) for scene in scenes]
    chosen = [guessed(place) if any(stated[usual]) and not any(units) else units for place, units in enumerate(stated)]
    levels, notes = [look(*each).level for each in enumerate(chosen)], []
    for number, (scene, units, own) in enumerate(zip(scenes, chosen, levels, strict=True), 1):
        if apart(own, levels[0]) > np.log(BRIGHTNESS_RATIO):
            raise UserError(
                f"Scene {number}'s values are about {own:.3g}, and scene 1's about {levels[0]:.3g}. Save "
                "them in the same units, or state each file's scale factor and no-data value."
            )
        if scenes[usual].states_units and not scene.states_units:
            held = f"values stored as in scene {usual + 1}" if units == stated[usual] else "physical values"
            notes.append(f"Scene {number} states no scale, and is taken to hold {held}.")
    return [Units.of(bands, *units).into(Units.of(bands, *chosen[0])) for units in chosen], chosen[0], notes


def _polygons(parts: Sequence[Labels]) -> list[np.ndarray]:
    """Numbers that run on from scene to scene. In a label raster, each connected field counts as a polygon."""
    from scipy.ndimage import label

    layers, last = [], 0
    for part in parts:
        numbers = part.polygons
        if numbers is None:
            numbers = np.zeros(part.ids.shape, np.int32)
            for value in np.unique(part.ids[part.ids != 0]):
                fields = label(part.ids == value, np.ones((3, 3)))[0]
                numbers = np.where(fields > 0, fields + numbers.max(), numbers)
        layers.append(np.where(numbers > 0, numbers + last, 0).astype(np.int32))
        last += int(numbers.max())
    return layers
