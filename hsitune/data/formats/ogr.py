"""Shapefile, GeoPackage, KML and the other files of shapes that GDAL opens, from local files only."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data import limits
from hsitune.data.formats import gdal
from hsitune.data.formats.detect import File
from hsitune.data.formats.layer import Layer, column
from hsitune.data.formats.text import decode, read_xml
from hsitune.errors import UserError

# GDAL goes by a file's content, so under any name it would obey one that only points at other data.
_POINTER = re.compile(rb"<(OGRVRTDataSource|OGRWFSDataSource|(\w+:)?WFS_Capabilities)|gdal_streamed_alg", re.I)
_SETTINGS = {"GML_DOWNLOAD_SCHEMA": "NO", "GML_SKIP_RESOLVE_ELEMS": "ALL"}
_KML_FIELDS = {"id", "timestamp", "begin", "end", "altitudeMode", "tessellate", "extrude", "visibility", "drawOrder"}
_KML_FOLDERS = 1000  # each is read from the start of the file
_BYTES = "ISO-8859-1"  # gives each byte as one letter

Columns = dict[str, list[Any]]


@contextmanager
def environment() -> Iterator[Any]:
    """pyogrio has a GDAL of its own, kept offline like the other. The callers check what it would warn of."""
    import pyogrio

    with gdal.environment() as rasters:
        settings = rasters.options | _SETTINGS
    before = {key: pyogrio.get_gdal_config_option(key) for key in settings}
    pyogrio.set_gdal_config_options(settings)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield pyogrio
    finally:
        pyogrio.set_gdal_config_options(before)


def read(file: File, encoding: str | None) -> Layer:
    if file.path.is_file():
        with file.path.open("rb") as stream:
            if _POINTER.search(stream.read(1 << 16)):
                raise UserError(f"{file.path} only points at other data. Name the file that holds the shapes.")
    if file.format == "KML":
        return _kml(file, encoding)
    if file.format == "Shapefile":
        return _shapefile(file.path, _layer_name(file), encoding)
    if file.format in ("GML", "GPX"):
        limits.check_bytes(file.path, file.path.stat().st_size, limits.LABEL_TEXT_BYTES)
    options = {"WRITE_GFS": "NO"} if file.format == "GML" else {}  # it would leave a file beside the user's
    return as_layer(*features(file.path, layer=_layer_name(file, **options), **options))


def features(source: Path | bytes, **options: Any) -> tuple[np.ndarray, Columns, str | None]:
    """The shapes, their attributes as stored, and the CRS."""
    import shapely

    with environment() as pyogrio:
        meta, _, shapes, columns = pyogrio.raw.read(source, force_2d=True, datetime_as_string=True, **options)
        shapes = shapely.from_wkb([] if shapes is None else shapes, on_invalid="fix")
    crs = meta["crs"] if meta["crs"] and not re.match(r"(?i).{0,40}undefined|LOCAL_CS|ENGCRS", meta["crs"]) else None
    return shapes, {name: values.tolist() for name, values in zip(meta["fields"], columns, strict=True)}, crs


def as_layer(shapes: np.ndarray, columns: Columns, crs: str | None, notes: tuple[str, ...] = ()) -> Layer:
    return Layer(shapes, {name: column(values) for name, values in columns.items()}, crs, notes)


def unreadable(path: Path, place: int) -> UserError:
    return UserError(
        f"Feature {place + 1} of {path} has a geometry that cannot be read. Give it a type such as Polygon or Point, "
        "and numbers for coordinates."
    )


def _layer_name(file: File, **options: str) -> str:
    with environment() as pyogrio:
        if file.format == "GML":  # listing takes no options
            return str(pyogrio.read_info(file.path, layer=file.key, **options)["layer_name"])
        names = [str(name) for name, geometry in pyogrio.list_layers(file.path) if geometry]
        if len(names) > 1 and not file.key:  # GPX lists its kinds of shape, used or not
            names = [name for name in names if len(features(file.path, layer=name, max_features=1)[0])]
    if file.key in names or (len(names) == 1 and not file.key):
        return file.key or names[0]
    raise UserError(
        f"{file.path} has these layers of shapes: {', '.join(names) or '(none)'}. Name one, as {file.path.name}:LAYER."
    )


def _shapefile(path: Path, layer: str, encoding: str | None) -> Layer:
    """Its text is in the code page that the .cpg or the table names, and otherwise in the author's own."""
    beside = {other.suffix.lower(): other for other in path.parent.iterdir() if other.stem == path.stem}
    if ".dbf" not in beside:
        raise UserError(f"{path} has no attributes. Keep its .dbf beside it.")
    with beside[".dbf"].open("rb") as table:
        language = table.read(30)[29:]
    if not encoding and (".cpg" in beside or language not in (b"\0", b"\x57")):  # the second means "this machine's"
        page = beside[".cpg"].read_bytes()[:40].strip().decode(_BYTES) if ".cpg" in beside else "its table says"
        notes: tuple[str, ...] = () if re.fullmatch(r"(?i)utf-?8|65001|", page) else (f"Read {path.name} as {page}.",)
        try:
            return as_layer(*features(path, layer=layer), notes)
        except UnicodeError:
            raise UserError(f"{path} is not in the encoding that it names. Set data.encoding (--encoding).") from None
    shapes, columns, crs = features(path, layer=layer, encoding=_BYTES)
    stored = list(dict.fromkeys(cell for name in columns for cell in (name, *columns[name]) if isinstance(cell, str)))
    text, notes = decode("\x1f".join(cell.replace("\x1f", " ") for cell in stored).encode(_BYTES), path.name, encoding)
    texts = dict(zip(stored, text.split("\x1f"), strict=False))
    columns = {texts[name]: [texts.get(cell, cell) for cell in cells] for name, cells in columns.items()}
    return as_layer(shapes, columns, crs, notes)


def _kml(file: File, encoding: str | None) -> Layer:
    """The folders are joined, with their names as a field, since people keep a folder for each class."""
    text, notes = read_xml(file.path, encoding)
    if not (start := re.search(r"<(\w+:)?kml\b", text)):
        raise UserError(f"{file.path} is not KML. Export it again.")
    source = text[start.start() :].encode()
    if _POINTER.search(source) or len(re.findall(r"<(?:\w+:)?(?:Folder|Document)\b", text)) > _KML_FOLDERS:
        raise UserError(f"{file.path} is more than shapes in up to {_KML_FOLDERS:,} folders. Save it as a GeoPackage.")
    with environment() as pyogrio:
        folders = [re.sub(r" \(#\d+\)$", "", str(name)) for name, _ in pyogrio.list_layers(source)]
    if file.key and file.key not in folders:
        raise UserError(f"{file.path} has no folder {file.key!r}. Choose from: {', '.join(folders)}.")
    parts = [(name, *features(source, layer=n)) for n, name in enumerate(folders) if file.key in (None, name)]
    if not (parts := [part for part in parts if len(part[1])]):
        raise UserError(f"{file} holds no polygon or point, and links to other files are not followed.")
    names = dict.fromkeys(name for _, _, own, _ in parts for name in own if name not in _KML_FIELDS)
    columns = {
        name: [cell for _, shapes, own, _ in parts for cell in own.get(name, [None] * len(shapes))] for name in names
    }
    columns = {name: cells for name, cells in columns.items() if any(cell not in (None, "") for cell in cells)}
    columns.setdefault("folder", [name for name, shapes, _, _ in parts for _ in shapes])
    return as_layer(np.concatenate([shapes for _, shapes, _, _ in parts]), columns, "EPSG:4326", notes)
