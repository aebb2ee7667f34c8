"""The workspace's record of suggested pixels. They are no random sample, so their labels must never score a model.

A pixel is known by its spectrum, in any crop or copy of its cube, and by its longitude and latitude, in any flight.
"""

import json
from collections.abc import Sequence

import numpy as np

from hsitune.data.fingerprints import FEWEST_BANDS, fingerprints
from hsitune.data.footprint import parts_of, spectra_at, values_at
from hsitune.data.grid import to_pixels
from hsitune.data.label_files.placing import DEGREES
from hsitune.data.scene import Scene
from hsitune.data.splits.split import digest
from hsitune.files import write_output
from hsitune.labelling.places import degrees, point_at
from hsitune.workspace import Workspace, check_format

FORMAT = 1
FOLDER = "suggested"


def record_suggested(workspace: Workspace, scene: Scene, places: np.ndarray, model: str) -> None:
    """`places` are pixels × (row, column), and `model` names the model that suggested them."""
    angles = degrees([point_at(scene, row, column, {}) for row, column in places.tolist()])
    record = {"spectra": _keys(scene, places).tolist(), "degrees": angles[np.isfinite(angles).all(1)].tolist()}
    text = json.dumps({"format": FORMAT, "model": model} | record)
    write_output(workspace.root / FOLDER / f"{digest(text)}.json", text.encode())


def was_suggested(workspace: Workspace, scene: Scene, places: np.ndarray, unless_by: str | None = None) -> np.ndarray:
    """Whether each of a scene's pixels, given as pixels × (row, column), has been suggested."""
    spectra: list[int] = []
    angles: list[list[float]] = []
    for path in (workspace.root / FOLDER).glob("[!.]*.json"):
        check_format((record := json.loads(path.read_bytes())).get("format"), FORMAT, str(path))
        if record["model"] != unless_by:
            spectra += record["spectra"]
            angles += record["degrees"]
    if not spectra or not len(places):
        return np.zeros(len(places), bool)
    known = np.isin(_keys(scene, places), np.array(spectra, np.uint64))
    return known | np.isin(places @ (1, 1j), _cells(scene, angles))


def _keys(scene: Scene, places: np.ndarray) -> np.ndarray:
    """Few bands do not tell pixels apart, so then the place counts too."""
    if scene.bands >= FEWEST_BANDS:
        return spectra_at(scene, places)
    spectra = np.nan_to_num(values_at(scene.measured, places))
    own = (point_at(scene, row, column, {}) for row, column in places.tolist())
    return fingerprints(np.c_[spectra, [(point.row, point.column) for point in own]])


def _cells(scene: Scene, angles: Sequence[Sequence[float]]) -> list[complex]:
    """The pixels that hold those longitudes and latitudes, as row + column·j."""
    cells = []
    for part in parts_of(scene):
        if angles and part.georeference and part.georeference.crs:
            own = np.floor(to_pixels(np.array(angles), DEGREES, part.georeference))[:, ::-1]
            own += (corner := (part.rows.start, part.columns.start))
            cells += (own[((own >= corner) & (own < (part.rows.stop, part.columns.stop))).all(1)] @ (1, 1j)).tolist()
    return cells
