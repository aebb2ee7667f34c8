"""One pass over a scene, to find its usable bands and pixels."""

import hashlib
from dataclasses import dataclass

import numpy as np

from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor, filled_pixels, missing_values
from hsitune.errors import UserError

STRIP_VALUES = 8_000_000
SAMPLED_STRIPS = 8


@dataclass(frozen=True, eq=False)
class Survey:
    sensor: Sensor
    valid: np.ndarray  # rows × columns
    digest: str  # of the usable values, whatever file format held them
    notes: tuple[str, ...]


def strips(scene: Scene) -> list[slice]:
    rows, columns = scene.size
    height = max(1, STRIP_VALUES // (columns * scene.bands))
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]


def survey(scene: Scene) -> Survey:
    empty, constant = _dead_bands(scene)
    dropped = {"marked bad or dropped": set(scene.bad_bands)}
    dropped["no-data"] = empty - set(scene.bad_bands)
    dropped["constant"] = constant - empty - set(scene.bad_bands)
    kept = tuple(sorted(set(range(scene.bands)).difference(*dropped.values())))
    notes = [f"Left out {len(bands)} {why} band(s): {spans(bands)}." for why, bands in dropped.items() if bands]
    if not kept:
        raise UserError(f"The cube has no usable band. {' '.join(notes)} Check data.nodata and data.drop_bands.")
    lidar = 0 if scene.lidar is None else scene.lidar.shape[2]
    sensor = Sensor(scene.bands, kept, scene.wavelengths, scene.nodata, scene.scale, lidar)

    digest = hashlib.sha256(repr((scene.cube.shape, kept)).encode())
    valid = np.empty(scene.size, bool)
    for strip in strips(scene):
        image = sensor.read(scene, strip)
        valid[strip] = image.valid
        digest.update(image.values.data)
        if image.lidar is not None:
            digest.update(image.lidar.tobytes())
    if not valid.any():
        raise UserError("Every pixel of the scene is no-data. Check data.nodata, and that the LiDAR covers the cube.")
    if not valid.all():
        notes.append(f"{np.count_nonzero(~valid):,} of {valid.size:,} pixels are no-data.")
    return Survey(sensor, valid, digest.hexdigest()[:16], tuple(notes))


def spans(indices: set[int]) -> str:
    """Such as `3, 104-108`."""
    starts = sorted(index for index in indices if index - 1 not in indices)
    ends = sorted(index for index in indices if index + 1 not in indices)
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))


def _dead_bands(scene: Scene) -> tuple[set[int], set[int]]:
    """Bands that are missing from most measured pixels, and bands that never vary, over a sample of strips."""
    present = np.zeros(scene.bands, np.int64)
    low, high = np.full(scene.bands, np.inf), np.full(scene.bands, -np.inf)
    every = strips(scene)
    stride = -(-len(every) // SAMPLED_STRIPS)
    for offset in range(stride):  # a later offset only if all strips so far were empty
        for strip in every[offset::stride]:
            values = np.asarray(scene.cube[strip, :], np.float32).reshape(-1, scene.bands)
            measured = ~(missing_values(values, scene.nodata) | filled_pixels(values)[:, None])
            present += measured.sum(0)
            low = np.minimum(low, values.min(0, where=measured, initial=np.inf))
            high = np.maximum(high, values.max(0, where=measured, initial=-np.inf))
        if present.any():
            break
    empty = present <= present.max() / 2
    return set(np.flatnonzero(empty).tolist()), set(np.flatnonzero(low == high).tolist())
