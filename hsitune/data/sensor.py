"""What a model expects of a raw cube, and how a window of one becomes an image."""

from dataclasses import dataclass

import numpy as np

from hsitune.data.image import Image
from hsitune.data.scene import Scene
from hsitune.errors import UserError

# Fill values that files use without declaring them.
FILL_VALUES = (-9999.0, -32768.0, -32767.0, 65535.0, float(np.finfo(np.float32).min))
# The largest drift of a band's centre that still counts as the same sensor, as a share of the usual band spacing.
DRIFT = 0.3


def as_float32(values: np.ndarray | float) -> np.ndarray:
    """A copy. The lowest float64, a usual no-data value, becomes infinite, and so counts as missing."""
    with np.errstate(over="ignore"):
        return np.array(values, np.float32, order="C")


def missing_values(values: np.ndarray, nodata: float | None) -> np.ndarray:
    """Which entries of a float32 array hold no measurement. A lone zero is one, even where zero marks no-data."""
    missing = ~np.isfinite(values)
    for fill in {FILL_VALUES[0], FILL_VALUES[-1], nodata or FILL_VALUES[0]}:
        missing |= values == as_float32(fill)
    return missing


def filled_pixels(values: np.ndarray) -> np.ndarray:
    """Pixels that hold zero, or one fill value, in every band: the borders of a flight line."""
    filled = np.isin(values[..., 0], (0.0, *FILL_VALUES) if values.shape[-1] > 2 else FILL_VALUES)
    suspects = values[filled]
    filled[filled] = (suspects == suspects[:, :1]).all(-1)
    return filled


@dataclass(frozen=True)
class Sensor:
    bands: int  # in the file
    kept: tuple[int, ...]  # the file's bands that the pipeline sees
    wavelengths: tuple[float, ...] | None = None
    nodata: float | None = None
    scale: float | None = None
    lidar: int = 0  # channels
    level: float | None = None  # the usual size of a stored value

    def check(self, scene: Scene) -> None:
        """Refuse a scene that another sensor recorded."""
        if scene.bands != self.bands:
            remedy = "Give a cube from the same sensor, as rows × columns × bands and with no band removed."
            if self.bands in scene.size:
                remedy += " If its axes are in another order, name it, as in --axes bands,rows,columns."
            raise UserError(f"The cube has {scene.bands} bands, but the model was trained on {self.bands}. {remedy}")
        if self.wavelengths and scene.wavelengths and self.bands > 1:
            ours, theirs = np.array(self.wavelengths), np.array(scene.wavelengths)
            band = max(self.kept, key=lambda band: abs(ours[band] - theirs[band]))
            if abs(ours[band] - theirs[band]) > DRIFT * np.median(np.abs(np.diff(ours))):
                raise UserError(
                    f"The cube's wavelengths differ from the model's: band {band} is at {theirs[band]:g} nm, not "
                    f"{ours[band]:g} nm (the cube spans {theirs.min():g} to {theirs.max():g} nm, the model "
                    f"{ours.min():g} to {ours.max():g} nm). Resample the cube, or train a model on this sensor."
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
        raw = scene.cube[rows, columns]
        values = as_float32(raw if len(self.kept) == self.bands else raw.take(self.kept, axis=-1))
        nodata = self.nodata if scene.nodata is None else scene.nodata
        valid = ~(missing_values(values, nodata).any(-1) | filled_pixels(values))
        lidar = None
        if self.lidar and scene.lidar is not None:
            lidar = as_float32(scene.lidar[rows, columns])
            valid &= ~missing_values(lidar, None).any(-1)
            lidar[~valid] = 0
        values[~valid] = 0
        if (gain := self.gain(scene)) != 1:
            values *= gain
        return Image(values, valid, lidar)

    def gain(self, scene: Scene) -> float:
        """What turns the scene's stored values into those that the model was trained on."""
        return scene.scale / self.scale if self.scale and scene.scale else 1.0
