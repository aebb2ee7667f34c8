"""GeoTIFF, ERDAS and the other rasters that GDAL opens, from local files only."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from hsitune.data import limits
from hsitune.data.formats.detect import reading
from hsitune.data.formats.metadata import Legend, band_facts, items
from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UnknownFormat, UserError

# Drivers whose files describe a service, or name data that may lie anywhere.
_REMOTE = {"WMS", "WMTS", "WCS", "HTTP", "OGCAPI", "STACIT", "STACTA", "GTI", "MRF", "DERIVED", "KMLSUPEROVERLAY"}
_REMOTE |= {"PLMOSAIC", "EEDA", "EEDAI", "DAAS", "NGW", "PostGISRaster", "GeoRaster", "TileDB"}
# Drivers of raw binaries, which read past the end of a short one as zeros.
_RAW = {"EHdr", "ENVI", "GenBin", "PAux", "ISCE"}
_SETTINGS = {
    "GDAL_CACHEMAX": 64 << 20,  # by default a twentieth of the machine's memory
    # For an address inside a local product: no remote file is allowed, and curl refuses this proxy's scheme.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "offline://none",
    "GDAL_HTTPS_PROXY": "offline://none",
}
_WAVELENGTH_IN_NAME = re.compile(r"(\d+(?:\.\d+)?)\s*(nm|nanomet|[uµμ]m|micro)", re.IGNORECASE)


@contextmanager
def environment() -> Iterator[Any]:
    import rasterio

    # Many cubes have no georeference. The filter is not scoped, since `catch_warnings` is not thread-safe.
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    with rasterio.Env(**_SETTINGS) as env:
        yield env


def georeference(dataset: Any) -> Georeference | None:
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return None
    crs = dataset.crs.to_wkt() if dataset.crs else None
    located = crs and not crs.startswith(("LOCAL_CS", "ENGCRS"))
    return Georeference(crs if located else None, tuple(value + 0.0 for value in dataset.transform[:6]))


def read(path: Path, key: str | None = None, driver: str | None = None) -> Scene:
    """The cube is lazy."""
    with environment():
        layers = _layers(path, key, driver)
        first = layers[0]
        if any(kind.startswith("complex") for kind in first.dtypes):
            raise UserError(f"{path} holds complex numbers. Give reflectance or radiance.")
        cube = _values(path, layers).transpose((1, 2, 0))
        limits.check_shape(path, cube.shape, cube.dtype.itemsize)
        packed = "NBITS" in first.tags(1, ns="IMAGE_STRUCTURE") or "file_compression" in first.tags(ns="ENVI")
        if first.driver in _RAW and not packed:
            limits.check_whole(path, path.stat().st_size, cube.nbytes)
        facts = band_facts(_fields(layers), cube.shape[2])
        return Scene(cube, nodata=first.nodata, georeference=georeference(first), **facts)


def driver_of(path: Path) -> str:
    with environment(), _open(path) as dataset:
        return str(dataset.driver)


def legend(path: Path, key: str | None = None) -> Legend:
    """Category names, an attribute table, a colour table, and the palette of a QGIS style beside the file."""
    import rasterio.shutil
    from rasterio.io import MemoryFile

    with environment(), MemoryFile(ext=".vrt") as memory:
        dataset = _layers(path, key)[0]
        # rasterio has no call for names, but GDAL lists them in a virtual copy.
        rasterio.shutil.copy(dataset, memory.name, driver="VRT")
        band = ElementTree.fromstring(memory.read().decode(errors="replace"))
        tags = dataset.tags() | dataset.tags(1)
    names = dict(enumerate(items(tags.get("CLASS_NAMES", tags.get("class_names", "")))))
    names |= {place: entry.text or "" for place, entry in enumerate(band.iter("Category"))}
    colours = {
        place: (int(entry.attrib["c1"]), int(entry.attrib["c2"]), int(entry.attrib["c3"]))
        for place, entry in enumerate(band.iterfind(".//ColorTable/Entry"))
    }
    columns = [(column.findtext("Name") or "").lower() for column in band.iter("FieldDefn")]
    title = next((name for name in columns if "name" in name or name in ("class", "label")), None)
    for row in band.iter("Row") if title else ():
        cells = dict(zip(columns, (cell.text or "" for cell in row), strict=True))
        names[int(float(cells.get("value", row.attrib["index"])))] = cells[str(title)]
    if (style := path.with_suffix(".qml")).is_file():
        with reading(style):
            for entry in ElementTree.parse(style).iter("paletteEntry"):
                place, (red, green, blue) = int(float(entry.attrib["value"])), bytes.fromhex(entry.attrib["color"][-6:])
                colours[place] = red, green, blue
                if (label := entry.get("label", "")) not in ("", str(place)):
                    names[place] = label
    return Legend(names, colours)


def _open(path: Path, driver: str | None = None, within: tuple[Path, ...] = ()) -> Any:
    import rasterio

    with environment() as env:
        drivers = [driver] if driver else [name for name in env.drivers() if name not in _REMOTE]
    if path.suffix.lower() == ".vrt":
        _check_sources(path, within)
    elif "VRT" in drivers:
        drivers.remove("VRT")
    try:
        return rasterio.io.DatasetReader(str(path), driver=drivers)
    except rasterio.errors.RasterioIOError as error:
        if "not recognized as" not in str(error):
            raise
    raise UnknownFormat(
        f"{path} is in no format that hsitune reads: ENVI, GeoTIFF or another local raster that GDAL opens, MATLAB, "
        f"HDF5, .npy or .npz. If it is an ENVI binary, put its header beside it: {path.name}.hdr or {path.stem}.hdr."
    )


def _check_sources(path: Path, within: tuple[Path, ...]) -> None:
    """A virtual raster may be made of local files only, which must themselves pass."""
    root = ElementTree.parse(path).getroot()
    if path.resolve() in within or any(name.lower() == "subclass" for name in root.attrib):
        raise UserError(f"{path} is more than a mosaic or stack of files. Convert it with gdal_translate.")
    for node in root.iter():
        for name, text in [(node.tag, node.text or ""), *node.attrib.items()]:
            if name.lower().endswith(("sourcefilename", "sourcedataset")):
                relative = any(key.lower() == "relativetovrt" and on == "1" for key, on in node.attrib.items())
                source = (path.parent if relative else Path.cwd()) / text
                if ":" in text[2:] or not source.is_file():
                    raise UserError(f"{path} refers to {text}, which is not a local file. Point it at a local copy.")
                _open(source, within=(*within, path.resolve())).close()


def _layers(path: Path, key: str | None, driver: str | None = None) -> list[Any]:
    """The datasets whose bands make the cube: one, or the pages of a file that keeps a band on each."""
    import rasterio

    dataset = _open(path, driver)
    tags = dataset.tags(ns="SUBDATASETS")
    names = [name for tag, name in tags.items() if tag.endswith("_NAME")]
    limits.check_shape(path, (1, 1, len(names) or 1), 1)
    short = {name.split(":")[1] if dataset.driver == "GTiff" else name.split(":")[-1]: name for name in names}
    if not key and dataset.count > (1 if names else 0):
        return [dataset]
    if key and not names:
        raise UserError(f"{path} holds one raster, with no variable {key!r}. Remove ':{key}'.")
    layers = [rasterio.open(name, driver=dataset.driver) for part, name in short.items() if key in (None, part)]
    if len(layers) == 1 or (len({(layer.shape, layer.count) for layer in layers}) == 1 and layers[0].count == 1):
        return layers
    if dataset.count and not key:  # the other pages are previews
        return [dataset]
    raise UserError(f"{path} holds these rasters: {', '.join(short) or '(none)'}. Name one, as {path.name}:NAME.")


def _values(path: Path, layers: list[Any]) -> LazyArray:
    """Bands × rows × columns."""
    first, lock = layers[0], threading.Lock()
    dtype = np.result_type(*{kind for layer in layers for kind in layer.dtypes})

    def read(window: Window) -> np.ndarray:
        bands, area = window[0], tuple((part.start, part.stop) for part in window[1:])
        with lock, reading(path), environment():
            if len(layers) > 1:
                return np.stack([layer.read(1, window=area) for layer in layers[bands]])
            return first.read(list(range(bands.start + 1, bands.stop + 1)), window=area, out_dtype=dtype)

    together = first.count if first.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "PIXEL" else 1
    return LazyArray((first.count * len(layers), *first.shape), dtype, read, (together, *first.block_shapes[0]))


def _fields(layers: list[Any]) -> dict[str, str]:
    """Band metadata as ENVI fields. Programs keep it on each band or on the whole, in one of several domains."""

    def tags(layer: Any, band: int) -> dict[str, str]:
        found = layer.tags(band, ns="IMAGERY") | layer.tags(band, ns="ENVI") | layer.tags(band)
        return {name.lower().replace("_", " "): value for name, value in found.items()}

    fields = tags(layers[0], 0)
    bands = [tags(layer, band) for layer in layers for band in layer.indexes]
    named = [_WAVELENGTH_IN_NAME.search(name or "") for layer in layers for name in layer.descriptions]
    if "wavelength" not in fields:
        if all("central wavelength um" in band for band in bands):
            fields["wavelength"] = ",".join(band["central wavelength um"] for band in bands)
            fields["wavelength units"] = "um"
        elif all(named):
            fields["wavelength"] = ",".join(match[1] for match in named if match)
    for name in ("wavelength", "bbl"):
        if all(name in band for band in bands):
            fields[name] = ",".join(band[name] for band in bands)
    if units := bands[0].get("wavelength units", bands[0].get("wavelength unit")):
        fields["wavelength units"] = units
    if set(scales := [scale for layer in layers for scale in layer.scales]) != {1}:
        fields["data gain values"] = ",".join(map(str, scales))
        fields.pop("reflectance scale factor", None)
    if any(offsets := [offset for layer in layers for offset in layer.offsets]):
        fields["data offset values"] = ",".join(map(str, offsets))
    return fields
