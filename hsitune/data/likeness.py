"""How like a model's training scenes another scene is, and why not."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hsitune.data.appearance import Appearance
from hsitune.data.correction import find_correction
from hsitune.data.sensor import Sensor
from hsitune.data.units import Units, apart, factor, level_of

MOSTLY = 0.5
OTHER_UNITS = 4  # times brighter or darker than the same ground in training; shade and slope stay within 3
OTHER_UNITS_IF_FAR = 1.5
# A median distance from the training ground that new ground alone does not explain. A crop may hold one new class.
FAR, FAR_IN_CROP = 0.25, 0.6
CROP = 0.75  # of as many pixels as the model keeps spectra of
WORTH_ADAPTING, PLAINLY_HAZY = 1.25, 1.5  # times nearer that a correction brings the spectra
PROBED = 256  # pixels on which a cause is tried


class Verdict(NamedTuple):
    text: str  # the likely cause and the remedy, or what to beware of; it may be empty
    refused: bool = False


class Likeness:
    """Of valid pixels × kept bands from all over a scene, in one reading of their units."""

    def __init__(self, sensor: Sensor, appearance: Appearance, stored: np.ndarray, units: Units) -> None:
        self.sensor, self.appearance, self.stored, self.units = sensor, appearance, stored, units
        self.kept = list(sensor.kept)
        self.spectra = units.apply(stored.copy(), self.kept)
        distances = appearance.distance(self.spectra)
        self.distance, self.unfamiliar = float(np.median(distances)), float(np.mean(distances > appearance.reach))

    def _in(self, units: Units, pixels: int | None = None) -> "Likeness":
        every = -(-len(self.stored) // (pixels or len(self.stored)))
        return Likeness(self.sensor, self.appearance, self.stored[::every], units)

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

    def adapted(self, nearer: float = WORTH_ADAPTING) -> "Likeness | None":
        start = self._in(self._gained(gain)) if (gain := self.gain(OTHER_UNITS)) else self
        centres = np.array(self.sensor.wavelengths or range(self.sensor.bands), float)[self.kept]
        if not (found := find_correction(self.appearance, start.spectra, centres, nearer)):
            return None if start is self else start
        scale, offset = start.units.scale.copy(), start.units.offset.copy()
        scale[self.kept] *= found.scale
        offset[self.kept] = offset[self.kept] * found.scale + found.offset
        return self._in(Units(scale, offset))

    def change_to(self, other: "Likeness") -> str:
        gains = (other.units.scale / self.units.scale)[self.kept]
        offsets = other.units.offset[self.kept] - gains * self.units.offset[self.kept]
        return (
            f"Adapted the cube to the training scenes: its bands were multiplied by {gains.min():.3g} to "
            f"{gains.max():.3g}, and shifted by {offsets.min():.3g} to {offsets.max():.3g}. Before that, "
            f"{self.unfamiliar:.1%} of it was unfamiliar."
        )

    @property
    def _unlike(self) -> str:
        return f"{self.unfamiliar:.0%} of the pixels are unlike the model's training scenes"

    def other_units(self, least: float = OTHER_UNITS, rival: float = np.inf) -> str | None:
        """`rival` is the distance that another cause would leave."""
        if not (gain := self.gain(least)) or rival < self._in(self._gained(gain), PROBED).distance:
            return None
        return (
            f"{self._unlike}, most likely as the units differ: values are about {level_of(self.spectra):.3g} here, and "
            f"{self.sensor.level:.3g} there. Give --gain {gain:g}, or --adapt if the light differs too."
        )

    def verdict(self, adapted: bool) -> Verdict:
        is_crop, mostly = len(self.stored) < CROP * len(self.appearance.spectra), self.unfamiliar > MOSTLY
        far = mostly and self.distance > (FAR_IN_CROP if is_crop else FAR)
        turned = float(np.median(self.appearance.distance(self.spectra[:, ::-1]))) if mostly else np.inf
        if fault := self.other_units(OTHER_UNITS_IF_FAR if far else OTHER_UNITS, rival=turned):
            return Verdict(fault, refused=True)
        if turned < min(self.distance, self.appearance.reach.item()) / 2:
            return Verdict(f"{self._unlike}, most likely as the bands are in reverse order. Turn them.", refused=True)
        odd = not adapted and self.distance > self.appearance.reach / 2 and (far or not is_crop)
        if odd and (better := self.adapted(PLAINLY_HAZY)) and better.unfamiliar <= min(MOSTLY, self.unfamiliar):
            opening = f"{self._unlike}, most likely as" if mostly else "The map may be poor, as"
            cause = "the gain and haze differ from those in training, as on another date. Correct them with --adapt."
            return Verdict(f"{opening} {cause}", refused=mostly)
        if far:
            return Verdict(
                f"{self._unlike}, and neither --gain nor --adapt was found to help. They may be of another place or "
                "sensor, or radiance in place of reflectance. Train a model on labels from there.",
                refused=True,
            )
        return Verdict(f"{self._unlike}. The model can only give that ground one of its own classes." * mostly)
