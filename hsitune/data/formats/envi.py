"""ENVI: a text header beside a raw binary.

The header is split here, since GDAL cannot be given one by name and reads a short binary as zeros. GDAL still
interprets the map projection.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.formats import gdal
from hsitune.data.formats.detect import listing, reading
from hsitune.data.formats.metadata import Legend, band_facts, items, numbers, overlaid
from hsitune.data.formats.text import read_text
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError

EXTENSIONS = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".envi", ".cube", ".hyspex", ".rfl")
TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
# The file's axes, as places in rows × columns × bands.
INTERLEAVES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
MAP_FIELDS = ("map info", "projection info", "coordinate system string")
_FIELD = re.compile(r"^([^=\n{}]+)=[ \t]*(\s*\{(?:[^{}]++|\{[^{}]*+\})*+\}?|.*)", re.MULTILINE)
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OTHER_FORMATS = (*_TIFF, b"EHFA_HEADER", b"\x89PNG", b"\0\0\0\x0cjP  ")


@dataclass(frozen=True)
class Header:
    path: Path
    fields: dict[str, str]

    def whole(self, key: str, default: int | None = None) -> int:
        if key not in self.fields and default is not None:
            return default
        if key not in self.fields:
            raise UserError(f"The header {self.path} does not give `{key}`. Add a line `{key} = ...`.")
        if not (match := re.fullmatch(r"\+?(\d{1,18})(\.0*)?", self.fields[key])):
            raise UserError(f"In {self.path}, `{key}` is {self.fields[key][:40]!r}. Write it as a whole number.")
        return int(match[1])

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.whole("lines"), self.whole("samples"), self.whole("bands")

    @property
    def dtype(self) -> np.dtype:
        kind, order = self.whole("data type"), self.whole("byte order", 0)
        if kind not in TYPES:
            raise UserError(f"In {self.path}, data type {kind} is not a real number's. Use one of {list(TYPES)}.")
        if order > 1:
            raise UserError(f"In {self.path}, byte order is {order}. Use 0 (little-endian) or 1 (big-endian).")
        return np.dtype("<>"[order] + TYPES[kind])

    @property
    def size(self) -> int:
        """The binary's, in bytes."""
        return self.whole("header offset", 0) + math.prod(self.shape) * self.dtype.itemsize


def parse(text: str) -> dict[str, str]:
    """Keys in lower case. The last of a repeated key counts, and an empty value is none."""
    fields = {}
    for key, value in _FIELD.findall(re.sub(r"^[ \t]*[;#].*", "", text, flags=re.MULTILINE)):
        value = value.strip() if "{" in value else value.partition(";")[0].strip().strip("\"'")
        value = re.sub(r"^(-?\d+),0+$", r"\1", value)  # a decimal comma
        if value.strip("{} \n\t"):
            fields[" ".join(key.lower().replace("_", " ").split())] = value
    return fields


def _header(path: Path) -> Header | None:
    """None for the headers of other formats, which share the extension."""
    text = read_text(path, limits.HEADER_BYTES).content
    if not text.strip():
        raise UserError(f"The header {path} is empty. Copy or save it again.")
    fields = parse(text)
    # An open brace swallows the keys after it, which would then silently take their defaults.
    if unclosed := [key for key, value in fields.items() if value.count("{") > value.count("}")]:
        raise UserError(f"In {path}, the braces of `{unclosed[0]}` are not closed. End its value with }}.")
    return Header(path, fields) if text.lstrip()[:4].upper() == "ENVI" or "samples" in fields else None


def _beside(path: Path, names: list[str]) -> list[Path]:
    """The files of these names, in whatever case; if some match in all but the extension's case, only those."""
    listed = listing(path.parent)
    spelt = sorted({other for name in names for other in listed.get(name.lower(), ())})
    found = [other for name in spelt if (other := path.parent / name).is_file()]
    return [other for other in found if other.name.startswith(path.stem)] or found


def binaries(header: Path) -> list[Path]:
    return _beside(header, [header.stem + extension for extension in EXTENSIONS])


def _starts_with(path: Path, signatures: tuple[bytes, ...]) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16).startswith(signatures)


def is_tiff(path: Path) -> bool:
    return _starts_with(path, _TIFF)


def _headers(path: Path) -> list[Path]:
    return [header for name in (path.name, path.stem) for header in _beside(path, [f"{name}.hdr"])]


def header_of(path: Path, shape: tuple[int, ...]) -> Header | None:
    """The header beside a TIFF or the like, unless it is another file's."""
    for candidate in _headers(path):
        with suppress(UserError):
            header = _header(candidate)
            alone = candidate.stem == path.name or not set(binaries(candidate)) - {path}
            if header and header.shape == shape and (alone or "tif" in header.fields.get("file type", "").lower()):
                return header
    return None


def data_file(path: Path) -> Path:
    """The file itself, or the binary of an ESRI header."""
    if path.suffix.lower() != ".hdr":
        return path
    if len(found := binaries(path) or _beside(path, [f"{path.stem}.flt"])) != 1 or not _esri_text(found[0]):
        raise UserError(f"{path} is not an ENVI header, which starts with ENVI. Name the data file itself.")
    return found[0]


def _esri_text(binary: Path) -> str:
    texts = (read_text(header, limits.HEADER_BYTES).content for header in _headers(binary))
    return next((text for text in texts if re.search(r"(?im)^[ \t]*NROWS\b", text)), "")


def esri_facts(binary: Path, bands: int) -> dict[str, Any]:
    """GDAL reads an ESRI header, but not the block of wavelengths that some cameras add to it."""
    text = "" if _starts_with(binary, _OTHER_FORMATS) else _esri_text(binary)
    block = re.search(r"(?im)^[ \t]*WAVELENGTHS?\b([-+\d\s.,]*)", text)
    units = re.search(r"(?im)^[ \t]*WAVELENGTH_UNITS?[ \t]+(\S+)", text)
    return band_facts({"wavelength": block[1], "wavelength units": units[1] if units else ""}, bands) if block else {}


def find(path: Path) -> tuple[Header, Path] | None:
    """The header and binary of the pair that `path` belongs to, if it belongs to one."""
    if not path.is_file():
        return None
    if path.suffix.lower() == ".hdr":
        return (header, _binary(header)) if (header := _header(path)) else None
    if _starts_with(path, _OTHER_FORMATS):
        return None
    for name in (path.name, path.stem):
        for header in filter(None, map(_header, _beside(path, [f"{name}.hdr"]))):
            if name == path.name or path.suffix.lower() in EXTENSIONS or path.stat().st_size == header.size:
                return header, path
    return None


def _binary(header: Header) -> Path:
    path, size = header.path, header.size
    limits.check_shape(path, header.shape, header.dtype.itemsize)
    usual = binaries(path) or _beside(path, [f"{path.stem}.tif", f"{path.stem}.tiff"])
    others = (other for other in (() if usual else path.parent.iterdir()) if other.stem == path.stem and other != path)
    found = [other for other in usual or others if other.is_file() and other.stat().st_size == size] or usual
    if not found:
        tried = ", ".join(path.stem + extension for extension in EXTENSIONS)
        raise UserError(f"The header {path} has no binary beside it. Tried {tried}. Put the binary in that folder.")
    if len(found) > 1:
        names = " or ".join(other.name for other in found)
        raise UserError(f"The header {path} could describe {names}. Name the binary instead.")
    return found[0]


def read(header: Header, binary: Path) -> Scene:
    """The cube is lazy."""
    fields, shape, dtype = header.fields, header.shape, header.dtype
    limits.check_shape(header.path, shape, dtype.itemsize)
    if _starts_with(binary, _OTHER_FORMATS):
        return overlay(gdal.read(binary), header)
    if header.whole("file compression", 0) or any(numbers(fields.get("major frame offsets", "")) or ()):
        return overlay(gdal.read(binary, driver="ENVI"), header)

    interleave = fields.get("interleave", "bsq" if shape[2] == 1 else "missing").lower()
    if interleave not in INTERLEAVES:
        raise UserError(f"In {header.path}, `interleave` is {interleave[:40]}. Give it as bsq, bil or bip.")
    actual, offset = binary.stat().st_size, header.whole("header offset", 0)
    sizes = (
        f"{binary} has {actual:,} bytes, but its header describes {header.size:,} ({shape[0]} lines × {shape[1]} "
        f"samples × {shape[2]} bands × {dtype.itemsize} bytes + {offset})."
    )
    # A few bytes more are a trailer. A whole row or band more means that the header is another file's.
    if actual < header.size or actual - header.size >= max(1024, (header.size - offset) // max(shape)):
        raise UserError(f"{sizes} Copy the binary again, or correct the header.")
    order = INTERLEAVES[interleave]
    stored = lazy.mapped(binary.open("rb"), tuple(shape[axis] for axis in order), dtype, offset)
    notes = (f"{sizes} The rest is ignored.",) if actual > header.size else ()
    scene = Scene(stored.transpose(np.argsort(order).tolist()), notes=notes)
    # GDAL keeps beside the binary what it does not put in the header.
    if (
        _beside(binary, [f"{binary.name}.aux.xml", f"{binary.name}.msk"])
        or "alpha" in fields.get("band names", "").lower()
    ):
        with suppress(UserError), reading(binary):
            extra = gdal.read(binary, driver="ENVI")
            if extra.bands < scene.bands:  # one is alpha
                return extra
            facts = ("wavelengths", "fwhm", "bad_bands", "nodata", "mask")
            scene = overlaid(scene, {name: getattr(extra, name) for name in facts})
            if not any(key.startswith(("data gain", "data offset", "data refl", "reflectance")) for key in fields):
                scene = replace(scene, scale=extra.scale, offset=extra.offset)
    return overlay(scene, header)


def overlay(scene: Scene, header: Header) -> Scene:
    """With what the header says about its bands, no-data and, unless it has one, its grid."""
    ignored = numbers(text := header.fields.get("data ignore value", ""))
    if ignored is None or (len(set(map(str, ignored))) > 1 and (len(ignored) != scene.bands or "{" not in text)):
        raise UserError(f"In {header.path}, `data ignore value` is {text[:40]!r}. Write one number, such as -9999.")
    facts = band_facts(header.fields, scene.bands)
    cube, facts["nodata"] = lazy.one_nodata(scene.cube, ignored)
    grid = scene.georeference or georeference(header.fields)
    if "map info" in header.fields and not grid:
        facts["notes"] += (f"The map info in {header.path.name} gives no grid, and is ignored.",)
    return overlaid(replace(scene, cube=cube, georeference=grid), facts)


def legend(header: Header) -> Legend:
    levels = [int(level) for level in numbers(header.fields.get("class lookup", "")) or ()]
    colours = zip(levels[::3], levels[1::3], levels[2::3], strict=False)
    return Legend(dict(enumerate(items(header.fields.get("class names", "")))), dict(enumerate(colours)))


def georeference(fields: Mapping[str, str]) -> Georeference | None:
    """What GDAL makes of a tiny file with the same map fields."""
    if "map info" not in fields:
        return None
    from rasterio.io import MemoryFile

    lines = ["ENVI", "samples = 2", "lines = 1", "bands = 1", "data type = 1"]
    lines += [f"{key} = {' '.join(fields[key].split())}" for key in MAP_FIELDS if key in fields]
    folder = uuid4().hex
    with (
        gdal.environment(),
        MemoryFile("\n".join([*lines, ""]).encode(), dirname=folder, filename="pixel.hdr"),
        MemoryFile(bytes(2), dirname=folder, filename="pixel.img") as binary,
        binary.open(driver="ENVI") as dataset,
    ):
        return gdal.georeference(dataset)
