"""Whether a model can map a scene, and how it is to read it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsitune.data.appearance import Appearance
from hsitune.data.collection.atlas import Atlas
from hsitune.data.likeness import MOSTLY, Likeness
from hsitune.data.matching import on_sensor_bands
from hsitune.data.pixel_size import pixel_side
from hsitune.data.scene import SAMPLED_PIXELS, Scene
from hsitune.data.sensor import Interpreted, Sensor
from hsitune.data.survey import check_values
from hsitune.data.units import apart, factor
from hsitune.errors import UserError

OTHER_PIXELS = 1.25  # times as large or small
SMALL_IMAGE = 65_536  # pixels
POOLED_PIXELS, FEWEST_POOLED = 16_384, 128  # that stand for all of a collection's images, and for each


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


def joined(images: Sequence[Admission]) -> Admission:
    """Several as one scene."""
    if len(images) == 1:
        return images[0]
    scene = Atlas([image.scene for image in images]).scene
    share = mean_share([image.unfamiliar for image in images], [image.scene.pixels for image in images])
    return Admission(Interpreted.of(scene, scene.scale, scene.offset), share, images[0].notes)


def mean_share(shares: Sequence[float | None], pixels: Sequence[int]) -> float | None:
    """Of several images, from each one's."""
    known = [(share, count) for share, count in zip(shares, pixels, strict=True) if share is not None and count]
    return sum(share * count for share, count in known) / sum(count for _, count in known) if known else None


def admit(sensor: Sensor, appearance: Appearance | None, scene: Scene, remedies: Remedies) -> Admission:
    """The scene on the model's bands and in its units, or a refusal with the likely cause."""
    if remedies.adapt and not appearance:
        raise UserError("The model keeps no record of its training scenes, which --adapt needs. Train it again.")
    strict = not (appearance or remedies.gain or remedies.force)  # an appearance tells other units far better
    read = sensor.interpret(on_sensor_bands(sensor, scene), remedies.gain, strict)
    notes = [*read.notes[len(scene.notes) :], *_other_pixels(sensor, scene)]
    if scene.lidar is not None and not sensor.lidar:
        notes.append("The model takes no LiDAR, so that is not used.")
    if not appearance or not len(stored := sensor.sample(read)):
        return Admission(read, None, tuple(notes))
    likeness = Likeness(sensor, appearance, stored, read.units)
    if remedies.adapt:
        corrected = likeness.adapted()
        notes.append(likeness.change_to(corrected) if corrected else "--adapt found no gain or haze to correct.")
        if corrected:
            likeness = corrected
            read = replace(read, scale=factor(corrected.units.scale, np.nan), offset=factor(corrected.units.offset, 0))
    verdict = likeness.verdict(remedies.adapt)
    if verdict.refused and not remedies.force:
        raise UserError(f"{verdict.text} --force maps them as they are.")
    return Admission(read, likeness.unfamiliar, tuple(filter(None, (*notes, verdict.text))))


def admit_files(
    sensor: Sensor, appearance: Appearance | None, scenes: Sequence[Scene], remedies: Remedies
) -> list[Admission]:
    """The same for one image or many, which must also hold data in every band that the model needs.

    Images that are stored alike are judged and corrected as one: a tile of water is then no wrong scene, and adjoining
    tiles get the same correction. Alone, an image is refused only for its units.
    """

    def checked(scene: Scene) -> Admission:
        admission = admit(sensor, appearance, scene, remedies)
        units_settled = appearance or remedies.gain or remedies.force
        check_values(replace(sensor, level=None) if units_settled else sensor, admission.scene)
        return admission

    if len(scenes) == 1:
        return [checked(scenes[0])]
    alike: dict[object, list[Scene]] = {}
    for scene in scenes:
        bands = scene.bands, scene.wavelengths, scene.fwhm, scene.bad_bands
        channels = scene.lidar is not None and scene.lidar.shape[2]
        alike.setdefault((bands, channels, scene.scale, scene.offset, str(scene.nodata)), []).append(scene)
    admitted, each = {}, max(FEWEST_POOLED, POOLED_PIXELS // len(scenes))
    for group in alike.values():
        samples = [_stand_in(scene, each) for scene in group]
        try:
            whole = checked(pool := _pooled(group, samples))
        except UserError as error:
            raise UserError(f"{group[0].name}{f' and {len(group) - 1:,} more' * (len(group) > 1)}: {error}") from None
        for scene, sample in zip(group, samples, strict=True):
            read, seen = (
                Interpreted.of(on_sensor_bands(sensor, part, pool), whole.scene.scale, whole.scene.offset)
                for part in (scene, sample)
            )
            unfamiliar = _unfamiliar_among_others(sensor, appearance, seen, remedies.force)
            admitted[scene] = Admission(replace(read, notes=scene.notes), unfamiliar, whole.notes)
    return [admitted[scene] for scene in scenes]


def _unfamiliar_among_others(sensor: Sensor, appearance: Appearance | None, image: Scene, force: bool) -> float | None:
    if not appearance or not len(stored := sensor.sample(image)):
        return None
    likeness = Likeness(sensor, appearance, stored, image.units)
    if likeness.unfamiliar > MOSTLY and not force and (fault := likeness.other_units()):
        raise UserError(f"{image.name}: {fault} Map it apart from the others. --force maps it as it is.")
    return likeness.unfamiliar


def _stand_in(scene: Scene, pixels: int) -> Scene:
    """Some of a scene's pixels, as a column that is described like it."""
    if scene.pixels <= SMALL_IMAGE:  # whose `sample` would be most of it
        grid = (slice(None, None, math.isqrt(scene.pixels // pixels) or 1),) * 2
        scene = replace(scene, cube=scene.cube[grid], mask=None if scene.mask is None else scene.mask[grid])
    sample = replace(scene).sample  # of a copy, or every image would go on holding its own
    return replace(scene, cube=np.random.default_rng(0).permutation(sample)[:pixels, None].copy(), mask=None)


def _pooled(scenes: Sequence[Scene], samples: Sequence[Scene]) -> Scene:
    """One stand-in for all, in which each scene counts by its size."""
    spectra = np.concatenate([sample.cube[:, :] for sample in samples])
    counts = [sample.size[0] for sample in samples]
    weights = np.repeat(np.divide([scene.pixels for scene in scenes], counts), counts)
    chosen = np.random.default_rng(0).choice(
        len(spectra), min(SAMPLED_PIXELS, len(spectra)), False, weights / weights.sum()
    )
    return replace(samples[0], cube=spectra[chosen])


def _other_pixels(sensor: Sensor, scene: Scene) -> list[str]:
    if not (sensor.pixel and (side := pixel_side(scene))) or apart(side, sensor.pixel) < np.log(OTHER_PIXELS):
        return []
    return [
        f"The cube's pixel size is {side:.3g} m, and the model was trained at {sensor.pixel:.3g} m. Pixels mix other "
        "ground and windows span other distances, so its score may not hold."
    ]
