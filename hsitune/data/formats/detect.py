"""Which file a name means, and what kind of file it is."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hsitune.errors import UserError, suggestion

CONTAINERS = ("MATLAB v5", "MATLAB v7.3", "HDF5", "netCDF 3", "npy", "npz")
VECTORS = ("GeoPackage", "Shapefile", "GeoJSON")
_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"MATLAB 7.3": "MATLAB v7.3",
    b"MATLAB 5.0": "MATLAB v5",
    b"\x89HDF\r\n": "HDF5",
    b"CDF\x01": "netCDF 3",
    b"CDF\x02": "netCDF 3",
    b"SQLite format 3": "GeoPackage",
    b"\x00\x00\x27\x0a" + bytes(20): "Shapefile",
}
_SUFFIXES = {".mat": "MATLAB v5", ".npy": "npy", ".npz": "npz", ".h5": "HDF5", ".hdf5": "HDF5", ".he5": "HDF5"}
_SUFFIXES |= {".geojson": "GeoJSON", ".json": "GeoJSON", ".roi": "ENVI ROI"}


@dataclass(frozen=True)
class File:
    path: Path
    key: str | None  # the variable or layer after the colon
    format: str  # one of those above, "ENVI ROI", or "raster" for ENVI and whatever GDAL opens

    def __str__(self) -> str:
        return f"{self.path}:{self.key}" if self.key else str(self.path)

    @property
    def members(self) -> list[Path]:
        """The files in a folder, or those that a pattern such as `bands/*.tif` matches."""
        if self.path.is_file():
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


def locate(name: str | Path) -> File:
    """`name` is a local file, `file:key`, a folder or a pattern."""
    text = str(name)
    if re.match(r"[a-z0-9+]{2,}://|/vsi", text, re.IGNORECASE):
        raise UserError(f"{text} is not a local file. Download it, and give its path.")
    cuts = [(text, ""), *((text[: colon.start()], text[colon.end() :]) for colon in re.finditer(":", text))]
    with reading(Path(text)):
        for head, key in cuts:
            path = Path(head).expanduser().absolute()
            if head and (path.is_file() or (path.is_dir() and not key)):
                return File(path, key or None, _format(path))
        path = Path(text).expanduser()
        if re.search(r"[*?\[]", path.name) and (pattern := File(path.absolute(), None, "raster")).members:
            return pattern
        beside = [other.name for other in path.parent.glob("*")]
    hint = suggestion(path.name, beside)
    raise UserError(f"There is no file {text}. {hint if hint.startswith('Did') else 'Check the path.'}")


def _format(path: Path) -> str:
    if path.is_dir():
        return "raster"
    with path.open("rb") as file:
        start = file.read(2048)
    if not start:
        raise UserError(f"{path} is empty. Copy or download it again.")
    if start.startswith(b"version https://git-lfs"):
        raise UserError(f"{path} is a Git LFS pointer, not the data. Fetch the file itself with `git lfs pull`.")
    if found := next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None):
        return found
    if re.search(rb";\s*(ENVI Output of ROIs|Number of ROIs|ROI name)", start.replace(b"\0", b""), re.IGNORECASE):
        return "ENVI ROI"
    return _SUFFIXES.get(path.suffix.lower(), "raster")
