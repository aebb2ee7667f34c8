"""A cube with other bands than a model's, as one with the model's."""

from dataclasses import replace

import numpy as np

from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.data.spectral import Bands
from hsitune.errors import UserError


def on_sensor_bands(sensor: Sensor, scene: Scene, empty: frozenset[int] | None = None) -> Scene:
    """The scene itself if its bands are the sensor's, or if nothing tells how they match.

    `empty` are its bands that hold no data, if that is known already.
    """
    kept = list(sensor.kept)
    with_alpha = not sensor.physical and scene.mask is not None and scene.bands + 1 == sensor.bands
    if with_alpha or (scene.bands == sensor.bands and not sensor.drifted(scene)):
        return scene
    if sensor.centres and scene.wavelengths:
        empty = empty_bands(scene) if empty is None else empty
        used, weights, note = _by_wavelength(sensor, scene, sorted({*range(scene.bands)} - {*scene.bad_bands, *empty}))
    elif scene.bands == len(kept):
        used, weights = np.arange(len(kept)), None
        note = f"The cube's {len(kept)} bands are taken to be those that the model uses, of its {sensor.bands}."
    else:
        return scene
    # Weights add up to 1, so one scale and offset for all bands still hold afterwards.
    by_band = isinstance(scene.scale, tuple) or isinstance(scene.offset, tuple)
    source = replace(scene, nodata=sensor.nodata) if scene.nodata is None and sensor.nodata is not None else scene

    def read(window: Window) -> np.ndarray:
        theirs = (source.physical if by_band else source.measured)(*window[:2]).take(used, -1)
        ours = np.full((*theirs.shape[:2], sensor.bands), np.nan, np.float32)
        ours[..., kept] = theirs if weights is None else theirs @ weights
        return ours[..., window[2]]

    return replace(
        scene,
        cube=LazyArray((*scene.size, sensor.bands), np.dtype(np.float32), read),
        wavelengths=sensor.wavelengths,
        fwhm=sensor.fwhm,
        bad_bands=(),
        scale=1.0 if by_band else scene.scale,
        offset=None if by_band else scene.offset,
        notes=(*scene.notes, note),
    )


def empty_bands(scene: Scene) -> frozenset[int]:
    present = np.isfinite(scene.sample).sum(0)
    silent = present.any() & ~np.nan_to_num(scene.sample).any(0)  # zeroed, as where water vapour absorbs
    return frozenset(np.flatnonzero((present < present.max() / 2) | silent).tolist())


def _by_wavelength(sensor: Sensor, scene: Scene, usable: list[int]) -> tuple[np.ndarray, np.ndarray | None, str]:
    """The cube's bands to read, their weights in the model's unless they are the same, and a note."""
    assert sensor.wavelengths and scene.wavelengths
    ours = Bands.of(sensor.wavelengths, sensor.fwhm)[list(sensor.kept)]
    theirs = Bands.of(scene.wavelengths, scene.fwhm)[usable]
    if not (covered := theirs.covers(ours)).all():
        raise UserError(
            f"The cube does not cover {np.count_nonzero(~covered)} of the {len(covered)} bands that the model uses, at "
            f"{_stretches(ours.centres, ~covered)} nm. It has {scene.bands} bands from {min(scene.wavelengths):g} to "
            f"{max(scene.wavelengths):g} nm, and the model {sensor.bands} from {min(sensor.wavelengths):g} to "
            f"{max(sensor.wavelengths):g} nm. Train a model on this sensor, or with those bands in data.drop_bands."
        )
    if (twins := theirs.twins(ours)) is not None:
        return np.array(usable)[twins], None, f"Matched the model's {len(twins)} bands to the cube's by wavelength."
    weights = theirs.weights(ours).astype(np.float32)
    widths = "FWHM" if sensor.fwhm or scene.fwhm else "spacing, as no FWHM is stated"
    note = f"Resampled the cube's {scene.bands} bands to the model's {len(covered)}, by wavelength and {widths}."
    return np.array(usable)[weights.any(1)], weights[weights.any(1)], note


def _stretches(centres: np.ndarray, chosen: np.ndarray) -> str:
    """Such as `400 to 450, 1320`."""
    order = np.argsort(centres)
    edges = np.flatnonzero(np.diff(np.r_[0, chosen[order], 0])).reshape(-1, 2)
    ends = (dict.fromkeys(f"{centres[order[place]]:.0f}" for place in (start, stop - 1)) for start, stop in edges)
    return ", ".join(" to ".join(pair) for pair in ends)
