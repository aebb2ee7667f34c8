"""What a model expects of a raw cube, and how a window of one becomes an image."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from hsitune.data.fill import FENCE, FEWEST_PIXELS, FIRST_RULES, Fill, as_float32, ordinary_range
from hsitune.data.image import Image
from hsitune.data.lazy import joined
from hsitune.data.scene import Scene
from hsitune.data.units import BRIGHTNESS_RATIO, Factor, Look, Units, apart, factor, level_of
from hsitune.errors import UserError

# The largest drift of a band's centre that still counts as the same sensor, as a share of the usual band spacing.
DRIFT = 0.3
LIDAR_FILLS = (-999, -99999, 32767)


class Interpreted(Scene):
    """A scene whose scale and offset give the values that a model's pipeline is to see. They are not guessed again."""

    @classmethod
    def of(cls, scene: Scene, scale: Factor, offset: Factor, *notes: str) -> Self:
        facts = {each.name: getattr(scene, each.name) for each in fields(scene)}
        return replace(cls(**facts), scale=scale, offset=offset, notes=(*scene.notes, *notes))


@dataclass(frozen=True)
class Sensor:
    bands: int  # in the file
    kept: tuple[int, ...]  # the file's bands that the pipeline sees
    wavelengths: tuple[float, ...] | None = None
    nodata: float | None = None
    scale: Factor = None  # as the training file stated it
    lidar: int = 0  # channels
    level: float | None = None  # the usual size of a value that the pipeline sees
    offset: Factor = None
    low: tuple[float, ...] = ()  # the ordinary range of each kept band, and then of each LiDAR channel
    high: tuple[float, ...] = ()
    physical: bool = True  # a model of format 1 sees stored values, and keeps the no-data rules of its release
    fwhm: tuple[float, ...] | None = None
    pixel: float | None = None  # its side, in metres

    def fitted(self, channels: np.ndarray) -> Self:
        """With the level and ranges of some valid pixels × (kept bands and LiDAR channels)."""
        level = level_of(channels[:, : len(self.kept)])
        low, high = ordinary_range(channels) if len(channels) >= FEWEST_PIXELS else np.empty((2, 0))
        return replace(self, level=level if level > 0 else None, low=tuple(low.tolist()), high=tuple(high.tolist()))

    def stored_alike(self, scene: Scene, gain: float = 1) -> Scene:
        """The scene, whose stored values times `gain` are in the training file's stored units."""
        scale = np.multiply(self.scale or 1, gain)
        return replace(scene, scale=factor(scale, np.nan), offset=self.offset)

    def interpret(self, scene: Scene, gain: float | None = None, strict: bool = True) -> Interpreted:
        """The scene as this sensor is to read it, or a refusal.

        Units that only one side states may or may not be the other's. The reading most like training is taken,
        and with `strict` refused if even that is far off. A `gain` settles the units.
        """
        if isinstance(scene, Interpreted):
            return scene
        if not self.physical:
            return self._as_first_read(scene, gain)
        self.check(scene)
        scene = self.stored_alike(scene, gain) if gain else scene
        if gain or not self.level or scene.states_units == bool(self.scale or self.offset):
            return Interpreted.of(scene, scene.scale, scene.offset)
        readings: dict[str, tuple[Factor, Factor]]
        if scene.states_units:
            shift = factor(scene.units.offset / scene.units.scale, 0)
            fault = "The model's training cube stated no scale, and fits this one's"
            readings = {"physical values": (scene.scale, scene.offset), "stored values": (1.0, None)}
            readings["stored values, less their offset"] = 1.0, shift
        else:
            fault = "The cube states no scale, and is taken to hold"
            readings = {
                "values stored as in training": (self.scale or 1.0, self.offset),
                "physical values": (1.0, None),
            }
        kept = list(self.kept)
        sample = scene.sample[:, kept]
        ours = Look(self.level, *(float(np.mean(ends[: len(kept)])) for ends in (self.low, self.high) if ends))
        looks = {
            name: Look.of(Units.of(self.bands, *units).apply(sample.copy(), kept)) for name, units in readings.items()
        }
        best = min(readings, key=lambda name: looks[name].distance(ours))
        if strict and apart(looks[best].level, ours.level) > np.log(BRIGHTNESS_RATIO):
            raise self.other_units(looks[best].level, level_of(sample))
        return Interpreted.of(scene, *readings[best], f"{fault} {best}.")

    def other_units(self, level: float, stored: float) -> UserError:
        """For a scene at this level, whose stored values are at that one."""
        assert self.level
        step = np.abs(self.scale or 1).mean() if self.physical else 1
        gain = 10 ** np.round(np.log10(self.level / step / stored))
        return UserError(
            f"The cube's values are about {level:.3g}, and the model was trained on about {self.level:.3g}, so the "
            f"units differ. Give the factor between them, such as --gain {gain:g}."
        )

    def _as_first_read(self, scene: Scene, gain: float | None) -> Interpreted:
        """Release 0.1.0 took alpha for a band, and misread some scale factors."""
        if scene.mask is not None and scene.bands + 1 == self.bands:
            scene = replace(scene, cube=joined([scene.cube, scene.mask]), wavelengths=None, offset=None)
        self.check(scene)
        if gain:
            return Interpreted.of(scene, gain, None)
        ours, theirs = self.scale, scene.scale
        gain = theirs / ours if isinstance(ours, float | int) and isinstance(theirs, float | int) else 1
        if self.level and apart(gain, 1) >= np.log(100):
            level = level_of(scene.sample[:, list(self.kept)])
            if apart(level, self.level) < apart(level * gain, self.level) - np.log(10):
                gain = 1
        if scene.offset or isinstance(scene.scale, tuple):
            note = "The model is from hsitune 0.1.0, which kept no offset or band gains. Its map holds only if this "
            note += "cube is stored like the training cube: train it again to lift that."
            return Interpreted.of(scene, gain, None, note)
        return Interpreted.of(scene, gain, None)

    @property
    def centres(self) -> tuple[float, ...] | None:
        """Its wavelengths, unless they are the flags that release 0.1.0 could take for them."""
        return None if set(self.wavelengths or ()) <= {0, 1000} else self.wavelengths

    def drifted(self, scene: Scene) -> bool:
        """Of a scene with as many bands: whether any that the pipeline sees lies elsewhere in the spectrum."""
        if not (self.centres and scene.wavelengths and self.bands > 1):
            return False
        drift = np.abs(np.subtract(self.centres, scene.wavelengths))[list(self.kept)]
        return bool(drift.max() > DRIFT * np.median(np.abs(np.diff(self.centres))))

    def check(self, scene: Scene) -> None:
        """Refuse a scene with other bands or LiDAR channels."""
        if scene.bands != self.bands:
            remedy = "Give a cube from the same sensor, as rows × columns × bands and with no band removed."
            if self.centres and not scene.wavelengths:
                remedy += " A cube that states its wavelengths would be resampled."
            if self.bands in scene.size:
                remedy += " If its axes are in another order, name it, as in --axes bands,rows,columns."
            raise UserError(f"The cube has {scene.bands} bands, but the model was trained on {self.bands}. {remedy}")
        if self.centres and scene.wavelengths and self.drifted(scene):
            raise UserError(
                f"The cube's wavelengths differ from the model's: it spans {min(scene.wavelengths):g} to "
                f"{max(scene.wavelengths):g} nm, the model {min(self.centres):g} to {max(self.centres):g} nm."
            )
        channels = 0 if scene.lidar is None else scene.lidar.shape[2]
        if self.lidar and not channels:
            raise UserError(f"The model needs LiDAR with {self.lidar} channel(s), and got none. Give it with --lidar.")
        if self.lidar and channels != self.lidar:
            raise UserError(
                f"The LiDAR has {channels} channel(s), but the model was trained on {self.lidar}. "
                "Give the same LiDAR product as in training."
            )

    def read(self, scene: Scene, rows: slice = slice(None), columns: slice = slice(None)) -> Image:
        """A window of the scene. A pixel is valid if every kept band and LiDAR channel holds a measurement."""
        return self.image(scene.cube[rows, columns], scene, rows, columns)

    def image(self, stored: np.ndarray, scene: Scene, rows: slice, columns: slice) -> Image:
        """The same, of a window that has been read already."""
        kept = list(self.kept)
        values = as_float32(stored if len(kept) == self.bands else stored.take(kept, axis=-1))
        valid = self._measured(values, scene)
        if self.physical:
            valid &= scene.shown(rows, columns)
        lidar = None
        if self.lidar and scene.lidar is not None:
            lidar = as_float32(scene.lidar[rows, columns])
            valid &= ~(FIRST_RULES.values(lidar, None) | (np.isin(lidar, LIDAR_FILLS) & self.physical)).any(-1)
            _tame(lidar, valid, self.low[len(kept) :], self.high[len(kept) :])
        _tame(scene.units.apply(values, kept), valid, self.low[: len(kept)], self.high[: len(kept)])
        return Image(values, valid, lidar, scene.sheets_in(rows, columns))

    def sample(self, scene: Scene) -> np.ndarray:
        """Valid pixels × kept bands from all over the scene, as stored."""
        values = scene.sample[:, list(self.kept)]
        return values[self._measured(values, scene)]

    def _measured(self, values: np.ndarray, scene: Scene) -> np.ndarray:
        fill, nodata = self.fill(scene), self.nodata if scene.nodata is None else scene.nodata
        return ~(fill.lacking(values, nodata) | fill.pixels(values, list(self.kept)))

    def fill(self, scene: Scene) -> Fill:
        return scene.fill if self.physical else FIRST_RULES


def _tame(values: np.ndarray, valid: np.ndarray, low: tuple[float, ...], high: tuple[float, ...]) -> None:
    """In place: no-data becomes 0, and wild values are drawn in by a logarithm, which keeps their order."""
    if low:
        width = np.subtract(high, low)
        width[width == 0] = width.max() or np.inf
        floor, ceiling = as_float32(low - FENCE * width), as_float32(high + FENCE * width)
        wild = np.zeros_like(valid)
        for rows in (slice(top, top + 32) for top in range(0, len(values), 32)):
            part = values[rows]  # whose extremes clear most of its columns
            doubtful = ~((part.min(0) >= floor) & (part.max(0) <= ceiling)).all(-1) & valid[rows].any(0)
            wild[rows, doubtful] = ((part[:, doubtful] < floor) | (part[:, doubtful] > ceiling)).any(-1)
        wild &= valid
        inside, step = values[wild].clip(floor, ceiling), np.nan_to_num(width) / 4
        excess = values[wild] - inside
        values[wild] = inside + np.sign(excess) * step * np.log1p(np.abs(excess) / step)
    values[~valid] = 0
