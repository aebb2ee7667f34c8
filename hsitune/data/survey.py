"""One pass over a scene, to find its usable bands and pixels."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hsitune.data.appearance import Appearance
from hsitune.data.fill import Fill, as_float32
from hsitune.data.pixel_size import pixel_side
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.data.units import level_of
from hsitune.errors import UserError

STRIP_VALUES = 8_000_000
SAMPLED_STRIPS = 8
SAMPLED_PIXELS = 8192
OTHER_UNITS = 300  # values this many times larger or smaller than in training are not merely brighter or darker


@dataclass(frozen=True, eq=False)
class Survey:
    sensor: Sensor
    valid: np.ndarray  # rows × columns
    digest: str  # of the usable values, whatever file format held them
    notes: tuple[str, ...]
    sample: np.ndarray  # valid pixels × kept bands, from all over the scene

    @cached_property
    def appearance(self) -> Appearance | None:
        return Appearance.of(self.sample)


def strips(scene: Scene) -> list[slice]:
    rows, columns = scene.size
    height = max(1, STRIP_VALUES // (columns * scene.bands))
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]


def survey(scene: Scene) -> Survey:
    empty, constant, _ = _sample_bands(scene, scene.fill, scene.nodata)
    dropped = {"marked bad or dropped": set(scene.bad_bands)}
    dropped["no-data"] = empty - set(scene.bad_bands)
    dropped["constant"] = constant - empty - set(scene.bad_bands)
    kept = tuple(sorted(set(range(scene.bands)).difference(*dropped.values())))
    notes = [f"Left out {len(bands)} {why} band(s): {spans(bands)}." for why, bands in dropped.items() if bands]
    if not kept:
        raise UserError(f"The cube has no usable band. {' '.join(notes)} Check data.nodata and data.drop_bands.")
    lidar = 0 if scene.lidar is None else scene.lidar.shape[2]
    sensor = Sensor(scene.bands, kept, scene.wavelengths, scene.nodata, scene.scale, lidar, offset=scene.offset)

    digest = hashlib.sha256(repr((scene.cube.shape, kept)).encode())
    valid, every, samples, fills = np.empty(scene.size, bool), strips(scene), [], []
    for strip in every:
        stored = scene.cube[strip, :]
        image = sensor.image(stored, scene, strip, slice(None))
        valid[strip] = image.valid
        samples.append(image.channels(*image.sample(-(-SAMPLED_PIXELS // len(every)))))
        fills.append(_undeclared(stored[~image.valid & scene.shown(strip, slice(None))], scene, list(kept)))
        digest.update(image.values.data)
        if image.lidar is not None:
            digest.update(image.lidar.tobytes())
    if not valid.any():
        raise UserError("Every pixel of the scene is no-data. Check data.nodata, and that the LiDAR covers the cube.")
    if missing := scene.pixels - np.count_nonzero(valid):
        notes.append(f"{missing:,} of {scene.pixels:,} pixels are no-data.")
    if len(found := np.concatenate(fills)):
        values, counts = np.unique(found, return_counts=True)
        notes.append(
            f"{len(found):,} of them hold a fill value that the file does not declare, such as "
            f"{values[counts.argmax()]:g}."
        )
    sample = np.concatenate(samples)
    located = replace(scene, georeference=scene.images[0].georeference) if scene.images else scene
    sensor = replace(sensor.fitted(sample), fwhm=scene.fwhm, pixel=pixel_side(located))
    return Survey(sensor, valid, digest.hexdigest()[:16], tuple(notes), sample[:, : len(kept)])


def _undeclared(stored: np.ndarray, scene: Scene, kept: list[int]) -> np.ndarray:
    """The largest value of each of these pixels that only fill makes no-data."""
    values = as_float32(stored[:, kept])
    values = values[
        ~(np.isnan(values) | (values == as_float32(np.nan if scene.nodata is None else scene.nodata))).any(1)
    ]
    values = values[scene.fill.values(values, None).any(1) | scene.fill.pixels(values, kept)]
    return values[np.arange(len(values)), np.abs(values).argmax(1)]


def check_values(sensor: Sensor, scene: Scene) -> None:
    """Refuse a scene, as the sensor interprets it, whose values would give an empty or a meaningless map."""
    if sensor.physical and len(whole := sensor.sample(scene)):  # then no band is empty, and no more need be read
        levels = np.zeros(scene.bands)
        levels[list(sensor.kept)] = np.abs(whole).mean(0, dtype=float)
    else:
        levels = _sample_bands(scene, sensor.fill(scene), sensor.nodata if scene.nodata is None else scene.nodata)[2]
    if np.isnan(levels).all():
        raise UserError("Every pixel of the cube is no-data. Check the file, and --nodata.")
    if needed := {band for band in sensor.kept if np.isnan(levels[band])}:
        raise UserError(
            f"The model needs band(s) {spans(needed)}, which are no-data in this cube. "
            "Train it again with those in data.drop_bands."
        )
    kept, units = list(sensor.kept), scene.units
    level = (levels * units.scale)[kept].mean()
    if sensor.physical:
        level = level_of(units.apply(scene.sample[:, kept], kept))
    if sensor.level and (level > sensor.level * OTHER_UNITS or level < sensor.level / OTHER_UNITS):
        raise sensor.other_units(level, levels[kept].mean())


def spans(indices: set[int]) -> str:
    """Such as `3, 104-108`."""
    starts = sorted(index for index in indices if index - 1 not in indices)
    ends = sorted(index for index in indices if index + 1 not in indices)
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))


def _sample_bands(scene: Scene, fill: Fill, nodata: float | None) -> tuple[set[int], set[int], np.ndarray]:
    """Over a sample of strips: the bands that are missing, those that never vary, and each one's mean magnitude."""
    present, total = np.zeros(scene.bands, np.int64), np.zeros(scene.bands)
    low, high = np.full(scene.bands, np.inf), np.full(scene.bands, -np.inf)
    every = strips(scene)
    stride = -(-len(every) // SAMPLED_STRIPS)
    for offset in range(stride):  # a later offset only if all strips so far were empty
        for strip in every[offset::stride]:
            values = fill.blanked(scene.cube[strip, :], nodata, scene.shown(strip, slice(None)))
            values = values.reshape(-1, scene.bands)
            measured = ~np.isnan(values)
            present += measured.sum(0)
            total += np.abs(values).sum(0, np.float64, where=measured)
            low = np.minimum(low, values.min(0, where=measured, initial=np.inf))
            high = np.maximum(high, values.max(0, where=measured, initial=-np.inf))
        if present.any():
            break
    # A pixel is lost if any kept band is missing there, so a few patchy bands cost less than the pixels would.
    empty, patchy = present <= present.max() / 2, present < 0.95 * present.max()
    if np.count_nonzero(patchy & ~empty) <= scene.bands / 10:
        empty |= patchy
    levels = total / np.where(present, present, np.nan)
    return set(np.flatnonzero(empty).tolist()), set(np.flatnonzero(low == high).tolist()), levels
