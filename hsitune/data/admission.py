"""Whether a model can map a scene, and how it is to read it."""

from dataclasses import dataclass, replace

import numpy as np

from hsitune.data.appearance import Appearance
from hsitune.data.correction import find_correction
from hsitune.data.matching import on_sensor_bands
from hsitune.data.pixel_size import pixel_side
from hsitune.data.scene import Scene
from hsitune.data.sensor import Interpreted, Sensor
from hsitune.data.units import Units, apart, factor, level_of
from hsitune.errors import UserError

MOSTLY = 0.5
OTHER_UNITS = 4  # times brighter or darker than the same ground in training; shade and slope stay within 3
# A median distance from the training ground that new ground alone does not explain. A crop may hold one new class.
FAR, FAR_IN_CROP = 0.25, 0.6
CROP = 0.75  # of as many pixels as the model keeps spectra of
OTHER_PIXELS = 1.25
PROBED = 256  # pixels on which a cause is tried


@dataclass(frozen=True)
class Remedies:
    gain: float | None = None  # the stored values times this are in the training file's stored units
    adapt: bool = False  # correct gain and haze
    force: bool = False  # map a scene that would be refused as unlike the training scenes

    def __post_init__(self) -> None:
        if self.gain is not None and not 0 < self.gain < np.inf:
            raise UserError(f"--gain is a number above 0, such as 10000, not {self.gain:g}.")


@dataclass(frozen=True, eq=False)
class Admission:
    scene: Interpreted
    unfamiliar: float | None  # the share of a sample of its pixels; None if the model cannot tell
    notes: tuple[str, ...]


def admit(sensor: Sensor, appearance: Appearance | None, scene: Scene, remedies: Remedies) -> Admission:
    """The scene on the model's bands and in its units, or a refusal with the likely cause."""
    if remedies.adapt and not appearance:
        raise UserError("The model keeps no record of its training scenes, which --adapt needs. Train it again.")
    strict = not (appearance or remedies.force)  # an appearance tells other units far better
    read = sensor.interpret(on_sensor_bands(sensor, scene), remedies.gain, strict)
    notes = [*read.notes[len(scene.notes) :], *_other_pixels(sensor, scene)]
    if not appearance or not len(stored := sensor.sample(read)):
        return Admission(read, None, tuple(notes))
    sample = _Sample(sensor, appearance, stored, read.units)
    if remedies.adapt:
        corrected = sample.adapted()
        notes.append(sample.change_to(corrected) if corrected else "--adapt found no gain or haze to correct.")
        if corrected:
            sample = corrected
            read = replace(read, scale=factor(sample.units.scale, np.nan), offset=factor(sample.units.offset, 0))
    fault, doubt = sample.verdict(remedies.adapt)
    if fault and not remedies.force:
        raise UserError(f"{fault} --force maps it as it is.")
    return Admission(read, sample.unfamiliar, tuple(filter(None, (*notes, fault or doubt))))


def _other_pixels(sensor: Sensor, scene: Scene) -> list[str]:
    if not (sensor.pixel and (side := pixel_side(scene))) or apart(side, sensor.pixel) < np.log(OTHER_PIXELS):
        return []
    return [
        f"The cube's pixel size is {side:.3g} m, and the model was trained at {sensor.pixel:.3g} m. Pixels mix other "
        "ground and windows span other distances, so its score may not hold."
    ]


class _Sample:
    """Valid pixels × kept bands from all over a scene, in one reading of their units."""

    def __init__(self, sensor: Sensor, appearance: Appearance, stored: np.ndarray, units: Units) -> None:
        self.sensor, self.appearance, self.stored, self.units = sensor, appearance, stored, units
        self.kept = list(sensor.kept)
        self.spectra = units.apply(stored.copy(), self.kept)
        distances = appearance.distance(self.spectra)
        self.distance, self.unfamiliar = float(np.median(distances)), float(np.mean(distances > appearance.reach))

    def _in(self, units: Units, pixels: int | None = None) -> "_Sample":
        every = -(-len(self.stored) // (pixels or len(self.stored)))
        return _Sample(self.sensor, self.appearance, self.stored[::every], units)

    def _gained(self, gain: float) -> Units:
        return Units.of(self.sensor.bands, factor(np.multiply(self.sensor.scale or 1, gain), 1), self.sensor.offset)

    def gain(self, least: float) -> float | None:
        """The --gain that makes the pixels at least twice as familiar, if it changes their level `least` times."""
        rough = self.appearance.gain(self._in(replace(self._gained(1), offset=0 * self.units.offset), PROBED).spectra)
        if not 1e-12 < rough < 1e12:
            return None
        favours = {10.0 ** (round(np.log10(rough)) + step): 1.5 for step in (-1, 0, 1)}  # units differ by tens
        favours.setdefault(float(f"{rough:.2g}"), 1)
        tried = {gain: self._in(self._gained(gain), PROBED) for gain in favours}
        best = min(tried, key=lambda gain: tried[gain].distance / favours[gain])
        changed = apart(level_of(tried[best].spectra), level_of(self.spectra)) >= np.log(least)
        return best if changed and tried[best].distance < self.distance / 2 else None

    def adapted(self) -> "_Sample | None":
        start = self._in(self._gained(gain)) if (gain := self.gain(OTHER_UNITS)) else self
        centres = np.array(self.sensor.wavelengths or range(self.sensor.bands), float)[self.kept]
        if not (found := find_correction(self.appearance, start.spectra, centres)):
            return None if start is self else start
        scale, offset = start.units.scale.copy(), start.units.offset.copy()
        scale[self.kept] *= found.scale
        offset[self.kept] = offset[self.kept] * found.scale + found.offset
        return self._in(Units(scale, offset))

    def change_to(self, other: "_Sample") -> str:
        gains = (other.units.scale / self.units.scale)[self.kept]
        offsets = other.units.offset[self.kept] - gains * self.units.offset[self.kept]
        return (
            f"Adapted the cube to the training scenes: its bands were multiplied by {gains.min():.3g} to "
            f"{gains.max():.3g}, and shifted by {offsets.min():.3g} to {offsets.max():.3g}. Before that, "
            f"{self.unfamiliar:.1%} of it was unfamiliar."
        )

    def verdict(self, adapted: bool) -> tuple[str | None, str | None]:
        """Why the scene is not to be mapped, or else what to beware of."""
        unlike = f"{self.unfamiliar:.0%} of the cube is unlike the model's training scenes"
        is_crop, mostly = len(self.stored) < CROP * len(self.appearance.spectra), self.unfamiliar > MOSTLY
        far = mostly and self.distance > (FAR_IN_CROP if is_crop else FAR)
        if gain := self.gain(1.5 if far else OTHER_UNITS):
            return (
                f"{unlike}, most likely as the units differ: its values are about {level_of(self.spectra):.3g}, and "
                f"theirs about {self.sensor.level:.3g}. Give --gain {gain:g}, or --adapt if the light differs too.",
                None,
            )
        if mostly and np.median(self.appearance.distance(self.spectra[:, ::-1])) < self.distance / 2:
            return f"{unlike}, most likely as its bands are in reverse order. Save it as the training cube was.", None
        odd = self.distance > self.appearance.reach / 2 and (far or not is_crop)
        if odd and not adapted and (better := self.adapted()) and better.unfamiliar <= min(MOSTLY, self.unfamiliar):
            cause = "its gain and haze differ from theirs, as on another date. Correct that with --adapt."
            hint = f"The cube is mostly like the training scenes, but {cause}"
            return (f"{unlike}, most likely as {cause}", None) if mostly else (None, hint)
        if far:
            return (
                f"{unlike}, and no gain or haze was found that --gain or --adapt could correct. It may be of another "
                "place or sensor, or radiance in place of reflectance. Train a model on labels from it.",
                None,
            )
        return None, f"{unlike}. The model can only give that ground one of its own classes." if mostly else None
