"""Which file a name means, and what kind of file it is."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np

from hsitune.errors import UserError, suggestion

CONTAINERS = ("MATLAB v5", "MATLAB v7.3", "HDF5", "netCDF 3", "npy", "npz")
TABLES = ("text table", "Excel", "Excel 97", "OpenDocument")
# Files of polygons or points that are known by their names.
_SHAPES = {
    "GeoPackage": (".gpkg",),
    "Shapefile": (".shp",),
    "GeoJSON": (".geojson", ".json", ".geojsonl", ".geojsons", ".topojson"),
    "KML": (".kml",),
    "GML": (".gml",),
    "GPX": (".gpx",),
    "MapInfo": (".mif",),
    "FlatGeobuf": (".fgb",),
    "file geodatabase": (".gdb",),
    "other shapes": (".dxf", ".dgn", ".gmt", ".jml", ".vct", ".sqlite"),
}
VECTORS = (*_SHAPES, *TABLES, "ENVI ROI XML", "zipped shapes")
_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"MATLAB 7.3": "MATLAB v7.3",
    b"MATLAB 5.0": "MATLAB v5",
    b"\x89HDF\r\n": "HDF5",
    b"CDF\x01": "netCDF 3",
    b"CDF\x02": "netCDF 3",
    b"!table": "MapInfo",
    b"SQLite format 3": "GeoPackage",
    b"\x00\x00\x27\x0a" + bytes(20): "Shapefile",
}
SUFFIXES = {".mat": "MATLAB v5", ".npy": "npy", ".npz": "npz", ".h5": "HDF5", ".hdf5": "HDF5", ".he5": "HDF5"}
SUFFIXES |= {".roi": "ENVI ROI", ".kmz": "zipped shapes", ".shz": "zipped shapes"}
SUFFIXES |= {".xlsx": "Excel", ".xlsm": "Excel", ".xls": "Excel 97", ".ods": "OpenDocument"}
SUFFIXES |= dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "text table")
SUFFIXES |= {suffix: kind for kind, suffixes in _SHAPES.items() for suffix in suffixes}
# How rasters start when they are saved as text: Esri's, GRASS's and Surfer's grids, and XYZ.
_TEXT_RASTER = re.compile(
    rb"\s*(ncols\s|north:|DSAA|x[ ,;\t]+y[ ,;\t]+z\s*\n|([-+.\de]+[ \t]+){2}[-+.\de]+\s*\n)", re.I
)
_LISTINGS: ContextVar[dict[Path, dict[str, list[str]]]] = ContextVar("listings")


@dataclass(frozen=True)
class File:
    path: Path
    key: str | None  # the variable or layer after the colon
    format: str  # one of those above, "ENVI ROI", or "raster" for ENVI and whatever GDAL opens
    values: np.ndarray | None = field(default=None, compare=False, repr=False)  # an array given in a file's place

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)

    @property
    def members(self) -> list[Path]:
        """The files in a folder, or those that a pattern such as `bands/*.tif` matches."""
        if self.values is not None or self.path.is_file():
            return []
        found = self.path.iterdir() if self.path.is_dir() else self.path.parent.glob(self.path.name)
        return sorted(path for path in found if path.is_file() and not path.name.startswith("."))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """The parsers raise errors of many types on a damaged file. To the user they are all one mistake."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        cause = str(error.__cause__ or error).rstrip(". ") or type(error).__name__
        raise UserError(f"Cannot read {path}: {cause}. Check that the file is whole and readable.") from error


@contextmanager
def unchanging_folders() -> Iterator[None]:
    """Within it each folder is listed once. Each of a thousand tiles would list it many times, to find its sidecars."""
    token = _LISTINGS.set(_LISTINGS.get({}))
    try:
        yield
    finally:
        _LISTINGS.reset(token)


def listing(folder: Path) -> dict[str, list[str]]:
    """The names in a folder, by their lower case."""
    if folder not in (kept := _LISTINGS.get({})):
        kept[folder] = {}
        for path in folder.iterdir():
            kept[folder].setdefault(path.name.lower(), []).append(path.name)
    return kept[folder]


def cuts(text: str) -> list[tuple[str, str]]:
    """The ways to read a name as a path and a key."""
    return [(text, ""), *((text[: colon.start()], text[colon.end() :]) for colon in re.finditer(":", text))]


def locate(name: str | Path | File) -> File:
    """`name` is a local file, `file:key`, a folder or a pattern."""
    if isinstance(name, File):
        return name
    text = str(name)
    if re.match(r"[a-z0-9+]{2,}://|/vsi", text, re.IGNORECASE):
        raise UserError(f"{text} is not a local file. Download it, and give its path.")
    with reading(Path(text)):
        for head, key in cuts(text):
            path = Path(head).expanduser().absolute()
            if head and (path.is_file() or (path.is_dir() and not key)):
                return File(path, key or None, format_of(path))
        path = Path(text).expanduser()
        if re.search(r"[*?\[]", path.name) and (pattern := File(path.absolute(), None, "raster")).members:
            return pattern
        beside = [other.name for other in path.parent.glob("*")]
    hint = suggestion(path.name, beside)
    raise UserError(f"There is no file {text}. {hint if hint.startswith('Did') else 'Check the path.'}")


def format_of(path: Path) -> str:
    if path.is_dir():
        return "file geodatabase" if path.suffix.lower() == ".gdb" else "raster"
    with path.open("rb") as file:
        start = file.read(2048)
    if not start:
        raise UserError(f"{path} is empty. Copy or download it again.")
    if start.startswith(b"version https://git-lfs"):
        raise UserError(f"{path} is a Git LFS pointer, not the data. Fetch the file itself with `git lfs pull`.")
    if found := next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None):
        return found
    start = start.replace(b"\0", b"")  # as UTF-16 has them
    if re.search(rb";\s*(ENVI Output of ROIs|Number of ROIs|ROI name)", start, re.IGNORECASE):
        return "ENVI ROI"
    if b"<RegionsOfInterest" in start:
        return "ENVI ROI XML"
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        suffixes = {PurePosixPath(name).suffix.lower() for name in names}
        # A sensor's product may come with its footprint.
        if shape_members(names) and not suffixes & {".tif", ".tiff", ".hdr", ".jp2", ".bsq", ".he5", ".nc"}:
            return "zipped shapes"
    kind = SUFFIXES.get(path.suffix.lower(), "raster")
    return "raster" if kind == "text table" and _TEXT_RASTER.match(start) else kind


def shape_members(names: Iterable[str]) -> list[PurePosixPath]:
    """Among an archive's members, the files of shapes; failing those, the tables."""
    paths = (path for name in map(PurePosixPath, names) for path in (name, name.parent))  # a geodatabase is a folder
    kinds = {path: SUFFIXES.get(path.suffix.lower()) for path in paths if not path.name.startswith(".")}
    shapes = [path for path, kind in kinds.items() if kind in _SHAPES or path.suffix.lower() == ".tab"]
    plain = [path for path in shapes if path.suffix.lower() != ".json"]
    return plain or shapes or [path for path in kinds if path.suffix.lower() == ".csv"]
