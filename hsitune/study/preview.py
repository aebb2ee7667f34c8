"""What a study keeps of its scene and its plan, so that a report needs none of the files that it started from."""

import io
import json
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from hsitune.data.colours import Colour, class_colours
from hsitune.data.grid import SQUARE, cropped, on_map, reprojected
from hsitune.data.image import Pixels
from hsitune.data.labels import to_raster
from hsitune.data.pixel_size import pixel_hectares
from hsitune.data.scene import Georeference, Scene
from hsitune.data.sensor import Sensor
from hsitune.files import write_whole
from hsitune.methods.selectors.base import Selector
from hsitune.pipeline.band_selection import BandStudy
from hsitune.spec.plan import Plan
from hsitune.spec.portable import portable_spec
from hsitune.study.result import Finalist, Result
from hsitune.workspace import check_format

FORMAT = 2
PREVIEW_PIXELS = 256 * 256
SPREAD = (10, 90)  # percentiles of a class's spectra
SPECTRA = 200  # pixels of a class, at most, that those are of
INFRARED = (850, 650, 550)  # nanometres shown as red, green and blue


def preview_stride(size: tuple[int, int]) -> int:
    return math.ceil(math.sqrt(size[0] * size[1] / PREVIEW_PIXELS))


def finalist_file(folder: Path, finalist: Finalist, suffix: str) -> Path:
    """Where a study keeps a finalist's scores (.json) and its small map (.npy)."""
    return folder / "tested" / f"{finalist.key}{suffix}"


def model_file(folder: Path, result: Result, name: str) -> Path:
    """Where a report keeps what it made with the registered model. One finalist can give several such models."""
    kind = "-distilled" * bool(result.distillation and result.distillation.kept)
    return finalist_file(folder, result.best, f"-{result.final_fit}{kind}-{name}.npz")


@dataclass(frozen=True, eq=False)
class Preview:
    spec: dict[str, Any]  # with its defaults filled in, and no absolute path
    plugins: list[str]  # their text, without which their trials could not be described
    digest: str  # of the cube's values
    credit: str
    shape: list[int]  # of the whole cube
    wavelengths: list[float] | None
    classes: list[tuple[int, str, Colour]]  # id, name, colour
    split: dict[str, Any]  # the first one's hash, folds and pixel counts
    groups: list[dict[str, Any]]  # each one's label, repeat and split
    shown: list[int]  # the bands of `picture`
    picture: np.ndarray  # this and the next two are at `preview_stride`
    labels: np.ndarray
    sets: np.ndarray  # 0, TRAIN, VALIDATION or TEST; under `nested`, 0 or a fold's number from FIRST_FOLD
    curves: np.ndarray  # each band's mean and entropy, if the space selects bands
    images: list[dict[str, Any]] = field(default_factory=list)  # as `_images` lists them, if there are several
    # Format 1 has none of these:
    beside: dict[str, str] = field(default_factory=dict)  # the text of the plug-ins and portfolio that `spec` names
    valid: int = 0  # pixels that hold data
    hectares: float | None = None  # of a pixel, if all have one known size
    grid: dict[str, Any] | None = None  # the fields of its `Georeference`
    spectra: np.ndarray | None = None  # classes × (mean, low, high) × bands, with NaN at the bands left out

    @property
    def stride(self) -> int:
        return preview_stride((self.shape[0], self.shape[1]))

    @property
    def georeference(self) -> Georeference | None:
        return Georeference(self.grid["crs"], tuple(self.grid["transform"])) if self.grid else None

    @property
    def colours(self) -> dict[int, Colour]:
        return {id_: colour for id_, _, colour in self.classes}

    @property
    def titles(self) -> dict[int, str]:
        return {id_: f"{id_} {name}".strip() for id_, name, _ in self.classes}

    @property
    def legend(self) -> list[tuple[str, Colour]]:
        return list(zip(self.titles.values(), self.colours.values(), strict=True))

    def group_title(self, group: int) -> str:
        """Such as `model=svm, repeat 2`. Empty if the study has one group."""
        about = self.groups[group]
        parts = [f"{key}={value}" for key, value in about["label"].items() if value is not None]
        return ", ".join(parts + [f"repeat {about['repeat'] + 1}"] * bool(self.groups[-1]["repeat"]))


def as_yaml(spec: dict[str, Any]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(spec, text := io.StringIO())
    return text.getvalue()


def write_arrays(path: Path, fields: dict[str, Any]) -> None:
    """Arrays and plain values in one file, with no pickle."""
    arrays: dict[str, Any] = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    plain = {"format": FORMAT} | {name: value for name, value in fields.items() if name not in arrays}
    np.savez_compressed(content := io.BytesIO(), plain=np.frombuffer(json.dumps(plain).encode(), np.uint8), **arrays)
    write_whole(path, content.getvalue())


def read_arrays(path: Path) -> dict[str, Any]:
    with np.load(path) as stored:
        arrays = dict(stored)
    plain = json.loads(arrays.pop("plain").tobytes())
    check_format(plain.pop("format", None), FORMAT, str(path))
    return plain | arrays


def read_preview(folder: Path) -> Preview | None:
    """None if the study stopped before it had written one."""
    return Preview(**read_arrays(path)) if (path := folder / "preview.npz").exists() else None


def save_preview(plan: Plan, folder: Path) -> None:
    scene, split, labels, stride = plan.scene, plan.splits[0], plan.labels, preview_stride(plan.scene.size)
    labelled = Pixels.of(labels.ids)
    small, spectra = _read(scene, stride, typical := _typical(labelled, stride))
    shown = _shown_bands(plan.survey.sensor)

    def painted(*layers: tuple[Pixels, Any]) -> np.ndarray:
        """Every pixel marks its cell, so that lone ones stay visible."""
        cells = np.zeros(small.size, np.int32)
        for pixels, value in layers:
            cells[pixels.rows // stride, pixels.columns // stride] = value
        return cells

    colours = class_colours(split.train.labels, labels.colours)  # as in the model's own maps
    colours = class_colours(np.unique(labelled.labels), labels.colours | colours)
    counts = {"train": len(split.train), "validation": len(split.validation), "test": len(split.test)}
    spec, beside = portable_spec(plan)
    preview = Preview(
        spec=spec,
        beside=beside,
        plugins=plan.plugins,
        digest=plan.survey.digest,
        credit=scene.credit,
        shape=list(map(int, scene.cube.shape)),
        wavelengths=list(map(float, scene.wavelengths)) if scene.wavelengths else None,
        classes=[(id_, labels.names.get(id_, ""), colour) for id_, colour in colours.items()],
        split={"hash": plan.split_hash(0), "folds": len(split.folds)} | counts,
        groups=[{"label": group.label, "repeat": group.repeat, "split": group.split} for group in plan.groups],
        shown=shown,
        picture=_stretched(small.cube[:, :][..., shown], plan.survey.valid[::stride, ::stride]),
        labels=painted((labelled, to_raster(labelled.labels))),
        sets=painted(*split.roles()),
        curves=_curves(plan, small),
        images=_images(plan),
        valid=int(np.count_nonzero(plan.survey.valid)),
        hectares=_hectares(scene),
        grid=asdict(scene.georeference) if scene.georeference else None,
        spectra=np.stack([_spread(spectra[typical.labels == id_], plan.survey.sensor) for id_ in colours]),
    )
    write_arrays(folder / "preview.npz", vars(preview))


def _read(scene: Scene, stride: int, pixels: Pixels) -> tuple[Scene, np.ndarray]:
    """The thinned scene and those pixels' spectra. Row by row, or a file on disk would read all between as well."""
    rows, spectra = [], np.empty((len(pixels), scene.bands), np.float32)
    for row in np.union1d(np.arange(0, scene.size[0], stride), pixels.rows).tolist():
        columns = pixels.columns[own := pixels.rows == row]
        span = slice(columns.min(), columns.max() + 1) if row % stride else slice(0, None)
        values = scene.physical(slice(row, row + 1), span)[0]
        spectra[own] = values[columns - span.start]
        if not row % stride:
            rows.append(values[::stride].copy())
    return Scene(np.stack(rows), scene.wavelengths), spectra


def _typical(labelled: Pixels, stride: int) -> Pixels:
    """A sample of each class. Where it has plenty in the rows that the picture reads anyway, of those."""
    rng, chosen = np.random.default_rng(0), []
    for id_ in np.unique(labelled.labels):
        own = np.flatnonzero(labelled.labels == id_)
        own = handy if len(handy := own[labelled.rows[own] % stride == 0]) >= SPECTRA else own
        chosen.append(rng.choice(own, min(SPECTRA, len(own)), replace=False))
    return labelled[np.concatenate(chosen)]


def _spread(spectra: np.ndarray, sensor: Sensor) -> np.ndarray:
    curves, kept = np.full((3, sensor.bands), np.nan, np.float32), list(sensor.kept)
    curves[:, kept] = spectra[:, kept].mean(0, np.float64), *np.percentile(spectra[:, kept], SPREAD, axis=0)
    return curves


def _hectares(scene: Scene) -> float | None:
    if scene.georeference or not scene.images:
        return pixel_hectares(scene)
    parts = (replace(cropped(scene, part.rows, part.columns), georeference=part.georeference) for part in scene.images)
    areas = np.array([pixel_hectares(part) for part in parts], float)
    return float(areas.mean()) if np.allclose(areas, areas.mean(), rtol=0.01, atol=0) else None


def _images(plan: Plan) -> list[dict[str, Any]]:
    """Each one's name; top, left, rows and columns; labelled pixels; commonest set; and any corners on the map."""
    scene, images = plan.scene, []
    sets = np.zeros(scene.size if scene.images else (0, 0), np.uint8)
    for pixels, role in plan.splits[0].roles() if scene.images else ():
        sets[pixels.rows, pixels.columns] = role
    crs = next((part.georeference.crs for part in scene.images if part.georeference), None)
    for part in scene.images:
        own, outline = sets[part.rows, part.columns], None
        if grid := part.georeference:
            outline = reprojected(on_map(SQUARE * own.shape[::-1], grid), grid.crs, crs)
        images.append(
            {
                "name": part.name,
                "box": [part.rows.start, part.columns.start, *own.shape],
                "labelled": int(np.count_nonzero(plan.labels.ids[part.rows, part.columns])),
                "set": int(np.bincount(own[own > 0], minlength=1).argmax()),
                "outline": outline.tolist() if outline is not None and np.isfinite(outline).all() else None,
            }
        )
    return images


def _shown_bands(sensor: Sensor) -> list[int]:
    """Colour infrared where the sensor has it, and otherwise three bands spread over its range."""
    kept = np.array(sensor.kept)
    if sensor.wavelengths:
        distances = np.abs(np.array(sensor.wavelengths)[kept, None] - INFRARED)
        if distances.min(0).max() < 60:
            return kept[distances.argmin(0)].tolist()
    return kept[np.round(np.array([0.6, 0.3, 0.1]) * (len(kept) - 1)).astype(int)].tolist()


def _stretched(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    picture = np.full(values.shape, 255, np.uint8)
    if len(measured := values[valid].astype(np.float64)):
        low, high = np.percentile(measured, [2, 98], axis=0)
        picture[valid] = 255 * np.clip((measured - low) / np.where(high > low, high - low, 1), 0, 1)
    return picture


def _curves(plan: Plan, small: Scene) -> np.ndarray:
    reducers = [option.method for block in plan.space.blocks for option in block.options["reduce"]]
    stride = preview_stride(plan.scene.size)
    if not any(issubclass(method, Selector) for method in reducers) or plan.survey.valid[::stride, ::stride].sum() < 16:
        return np.empty((2, 0))
    dropped = tuple(sorted(set(range(small.bands)) - set(plan.survey.sensor.kept)))
    curves = BandStudy(replace(small, bad_bands=dropped)).curves
    return np.stack([curves.mean, curves.entropy])
