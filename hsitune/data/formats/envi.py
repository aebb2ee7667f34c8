"""ENVI: a text header beside a raw binary.

The header is split here, since GDAL cannot be given one by name and reads a short binary as zeros. GDAL still
interprets the map projection.
"""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.formats import gdal
from hsitune.data.formats.metadata import Legend, band_facts, items, numbers
from hsitune.data.formats.text import read_text
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError

EXTENSIONS = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".envi", ".cube", ".hyspex", ".rfl")
TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
# The file's axes, as places in rows × columns × bands.
INTERLEAVES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
MAP_FIELDS = ("map info", "projection info", "coordinate system string")
_FIELD = re.compile(r"^([^=\n{}]+)=[ \t]*(\s*\{(?:[^{}]++|\{[^{}]*+\})*+\}?|.*)", re.MULTILINE)
_OTHER_FORMATS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"EHFA_HEADER", b"\x89PNG")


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
        value = value.strip() if "{" in value else value.partition(";")[0].strip()
        if value.strip("{} \n\t"):
            fields[" ".join(key.lower().replace("_", " ").split())] = value
    return fields


def _header(path: Path) -> Header | None:
    """None for the headers of other formats, which share the extension."""
    text = read_text(path, limits.HEADER_BYTES).content
    fields = parse(text)
    # An open brace swallows the keys after it, which would then silently take their defaults.
    if unclosed := [key for key, value in fields.items() if value.count("{") > value.count("}")]:
        raise UserError(f"In {path}, the braces of `{unclosed[0]}` are not closed. End its value with }}.")
    return Header(path, fields) if text.lstrip()[:4].upper() == "ENVI" or "samples" in fields else None


def _beside(path: Path, names: list[str]) -> list[Path]:
    """The files of these names, in whatever case; if some match in all but the extension's case, only those."""
    wanted = {name.lower() for name in names}
    found = [other for other in sorted(path.parent.iterdir()) if other.name.lower() in wanted and other.is_file()]
    return [other for other in found if other.name.startswith(path.stem)] or found


def binaries(header: Path) -> list[Path]:
    return _beside(header, [header.stem + extension for extension in EXTENSIONS])


def _is_other_format(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16).startswith(_OTHER_FORMATS)


def find(path: Path) -> tuple[Header, Path] | None:
    """The header and binary of the pair that `path` belongs to, if it belongs to one."""
    if path.is_dir():
        return None
    if path.suffix.lower() == ".hdr":
        if not (header := _header(path)):
            raise UserError(f"{path} is not an ENVI header, which starts with ENVI. Name the data file itself.")
        return header, _binary(header)
    if _is_other_format(path):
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
    others = [other for other in path.parent.iterdir() if other.stem == path.stem and other != path]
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
    ignored = numbers(fields.get("data ignore value", ""))
    if ignored is None or len(set(ignored)) > 1:
        value = fields["data ignore value"][:40]
        raise UserError(f"In {header.path}, `data ignore value` is {value!r}. Write one number, such as -9999.")
    facts = band_facts(fields, shape[2])
    facts["nodata"] = ignored[0] if ignored else None
    if _is_other_format(binary):
        return replace(gdal.read(binary), **{name: fact for name, fact in facts.items() if fact is not None})
    if header.whole("file compression", 0) or any(numbers(fields.get("major frame offsets", "")) or ()):
        return replace(gdal.read(binary, driver="ENVI"), **facts)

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
    if actual > header.size:
        facts["notes"] += (f"{sizes} The rest is ignored.",)
    order = INTERLEAVES[interleave]
    stored = lazy.mapped(binary.open("rb"), tuple(shape[axis] for axis in order), dtype, offset)
    return Scene(stored.transpose(np.argsort(order).tolist()), georeference=_georeference(header), **facts)


def legend(header: Header) -> Legend:
    levels = [int(level) for level in numbers(header.fields.get("class lookup", "")) or ()]
    colours = zip(levels[::3], levels[1::3], levels[2::3], strict=False)
    return Legend(dict(enumerate(items(header.fields.get("class names", "")))), dict(enumerate(colours)))


def _georeference(header: Header) -> Georeference | None:
    """What GDAL makes of a tiny file with the same map fields."""
    if "map info" not in header.fields:
        return None
    from rasterio.io import MemoryFile

    lines = ["ENVI", "samples = 2", "lines = 1", "bands = 1", "data type = 1"]
    lines += [f"{key} = {' '.join(header.fields[key].split())}" for key in MAP_FIELDS if key in header.fields]
    folder = uuid4().hex
    with (
        gdal.environment(),
        MemoryFile("\n".join([*lines, ""]).encode(), dirname=folder, filename="pixel.hdr"),
        MemoryFile(bytes(2), dirname=folder, filename="pixel.img") as binary,
        binary.open(driver="ENVI") as dataset,
    ):
        return gdal.georeference(dataset)
