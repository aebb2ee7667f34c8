"""A cube with other bands than a model's, as one with the model's."""

from dataclasses import replace

import numpy as np

from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.data.spectral import Bands
from hsitune.errors import UserError


def on_sensor_bands(sensor: Sensor, scene: Scene, like: Scene | None = None) -> Scene:
    """The scene itself if its bands are the sensor's, or if nothing tells how they match.

    Images that are given one scene to be `like` share its empty bands and fill values.
    """
    kept = list(sensor.kept)
    with_alpha = not sensor.physical and scene.mask is not None and scene.bands + 1 == sensor.bands
    if with_alpha or (scene.bands == sensor.bands and not sensor.drifted(scene)):
        return scene
    if sensor.centres and scene.wavelengths:
        used, weights, note = _by_wavelength(sensor, scene, _usable(like or scene))
    elif scene.bands == len(kept):
        used, weights = np.arange(len(kept)), None
        note = f"The cube's {len(kept)} bands are taken to be those that the model uses, of its {sensor.bands}."
    else:
        return scene
    # Weights add up to 1, so one scale and offset for all bands still hold afterwards.
    by_band = isinstance(scene.scale, tuple) or isinstance(scene.offset, tuple)
    fill, nodata = (like or scene).fill, sensor.nodata if scene.nodata is None else scene.nodata

    def read(window: Window) -> np.ndarray:
        theirs = fill.blanked(scene.cube[window[0], window[1]], nodata).take(used, -1)
        if by_band:
            scene.units.apply(theirs, used.tolist())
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


def _usable(scene: Scene) -> list[int]:
    """Bands are also left empty, or zero, where water vapour absorbs."""
    present = np.isfinite(scene.sample).sum(0)
    held = (present >= present.max() / 2) & (np.nan_to_num(scene.sample).any(0) | ~present.any())
    return np.setdiff1d(np.flatnonzero(held), scene.bad_bands).tolist()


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
