"""GeoTIFF, ERDAS and the other rasters that GDAL opens, from local files only."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any
from xml.etree import ElementTree

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.formats.detect import reading
from hsitune.data.formats.metadata import (
    Legend,
    as_numbers,
    band_facts,
    described,
    from_names,
    items,
    lowered,
    with_wavelength,
)
from hsitune.data.formats.text import decode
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
_SAMPLED_ROWS = 6


@contextmanager
def environment() -> Iterator[Any]:
    import rasterio

    # Many cubes have no georeference. The filter is not scoped, since `catch_warnings` is not thread-safe.
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    with rasterio.Env(**_SETTINGS) as env:
        yield env


def wkt(text: str) -> str | None:
    """Of a CRS given as WKT, a PROJ string or an EPSG code. None for anything else, which GDAL may take for a file."""
    from rasterio.crs import CRS

    code = (text := text.strip()).lower().removeprefix("+init=").removeprefix("epsg:").removesuffix(".0")
    with environment(), suppress(ValueError, OverflowError):
        parse = CRS.from_proj4 if text.startswith("+proj") and "/" not in text else CRS.from_wkt
        return str((CRS.from_epsg(int(code)) if code.isdigit() else parse(text)).to_wkt()) or None
    return None


def grid(crs: str | None, transform: Sequence[float]) -> Georeference | None:
    a, b, c, d, e, f = (float(value) + 0.0 for value in transform[:6])
    if (a, b, c, d, e, f) == (1, 0, 0, 0, 1, 0) or a * e == b * d or not np.isfinite([a, b, c, d, e, f]).all():
        return None
    return Georeference(crs if crs and not crs.startswith(("LOCAL_CS", "ENGCRS")) else None, (a, b, c, d, e, f))


def georeference(dataset: Any) -> Georeference | None:
    return grid(dataset.crs.to_wkt() if dataset.crs else None, dataset.transform)


def netcdf_crs(path: Path, variable: str) -> str | None:
    import rasterio

    with reading(path), environment(), rasterio.open(f'NETCDF:"{path}":{variable}', driver="netCDF") as dataset:
        return str(dataset.crs.to_wkt()) if dataset.crs else None


def read(path: Path, key: str | None = None, driver: str | None = None, opened: Any = None) -> Scene:
    """The cube is lazy. `opened` is the file's dataset, if that is at hand."""
    with environment():
        layers = _layers(opened or open_dataset(path, driver), path, key)
        first, lock = layers[0], Lock()
        if any(kind.startswith("complex") for kind in first.dtypes):
            raise UserError(f"{path} holds complex numbers. Give reflectance or radiance.")
        cube = _values(path, layers, lock).transpose((1, 2, 0))
        limits.check_shape(path, cube.shape, cube.dtype.itemsize)
        packed = "NBITS" in first.tags(1, ns="IMAGE_STRUCTURE") or "file_compression" in first.tags(ns="ENVI")
        if first.driver in _RAW and not packed:
            limits.check_whole(path, path.stat().st_size, cube.nbytes)
        bands = [(layer, band) for layer in layers for band in layer.indexes]
        alpha, mask = _mask(path, first, cube, lock)
        if alpha is not None:
            cube = lazy.picked(cube, [band for band in range(len(bands)) if band != alpha])
            del bands[alpha]
        cube, nodata = lazy.one_nodata(cube, _each(bands, "nodatavals"))
        facts = band_facts(_fields(bands), len(bands))
        return Scene(cube, nodata=nodata, georeference=georeference(first), mask=mask, **facts)


def read_page(path: Path, page: int, window: Window) -> np.ndarray:
    """Of a TIFF. It is opened for the moment, as there may be more pages than a process may have open files."""
    import rasterio

    with rasterio.io.DatasetReader(f"GTIFF_DIR:{page + 1}:{path}", driver="GTiff") as dataset:
        return np.asarray(dataset.read(1, window=tuple((part.start, part.stop) for part in window)))


def driver_of(path: Path) -> str:
    with environment(), open_dataset(path) as dataset:
        return str(dataset.driver)


def legend(path: Path, key: str | None = None, encoding: str | None = None) -> tuple[Legend, tuple[str, ...]]:
    """Category names, an attribute table, a colour table, and a QGIS style beside the file; and notes."""
    import rasterio.shutil
    from rasterio.io import MemoryFile

    with environment(), MemoryFile(ext=".vrt") as memory:
        dataset = _layers(open_dataset(path), path, key)[0]
        # rasterio has no call for names, but GDAL lists them in a virtual copy.
        rasterio.shutil.copy(dataset, memory.name, driver="VRT")
        listing = re.sub(rb"<SourceFilename.*", b"", memory.read())  # which has an encoding of its own
    text, notes = decode(listing, path.name, encoding)
    band = ElementTree.fromstring(text)
    tags = {item.get("key", ""): item.text or "" for item in band.iter("MDI")}
    names = dict(enumerate(items(tags.get("CLASS_NAMES", tags.get("class_names", "")))))
    names |= {int(key[6:]): name for key, name in tags.items() if re.fullmatch(r"CLASS_\d{1,10}", key)}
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
    return Legend(names, colours), notes


def open_dataset(path: Path, driver: str | None = None, within: tuple[Path, ...] = ()) -> Any:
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
    if path.is_dir():
        raise UnknownFormat(f"{path} holds no product, and no image for each band. Name the cube's own file.")
    if path.suffix.lower() == ".nc":
        raise UserError(f"{path} is not netCDF-4 or classic netCDF. If it is CDF-5, convert it with `nccopy -4`.")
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
                open_dataset(source, within=(*within, path.resolve())).close()


def _layers(dataset: Any, path: Path, key: str | None) -> list[Any]:
    """The datasets whose bands make the cube: one, or the pages of a file that keeps a band on each."""
    import rasterio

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


def _values(path: Path, layers: list[Any], lock: Lock) -> LazyArray:
    """Bands × rows × columns."""
    first = layers[0]
    dtype = np.result_type(*{kind for layer in layers for kind in layer.dtypes})

    def read(window: Window) -> np.ndarray:
        bands, area = window[0], tuple((part.start, part.stop) for part in window[1:])
        with lock, reading(path), environment():
            if len(layers) > 1:
                return np.stack([layer.read(1, window=area) for layer in layers[bands]])
            return first.read(list(range(bands.start + 1, bands.stop + 1)), window=area, out_dtype=dtype)

    together = first.count if first.tags(ns="IMAGE_STRUCTURE").get("INTERLEAVE") == "PIXEL" else 1
    return LazyArray((first.count * len(layers), *first.shape), dtype, read, (together, *first.block_shapes[0]))


def _mask(path: Path, dataset: Any, cube: LazyArray, lock: Lock) -> tuple[int | None, LazyArray | None]:
    """Which band is alpha, and that band or the file's mask."""
    from rasterio.enums import ColorInterp, MaskFlags

    rows = np.unique(np.linspace(0, dataset.height - 1, _SAMPLED_ROWS, dtype=int)).tolist()
    for band, (kind, name) in enumerate(zip(dataset.colorinterp, dataset.descriptions, strict=True)):
        if band and (kind == ColorInterp.alpha or (name or "").lower() == "alpha"):
            # Writers mark any fourth band as alpha unless told not to. A true one is nearly all clear or opaque.
            values = np.concatenate([cube[row, :, band] for row in rows])
            if np.mean(values[values != 0] == values.max() if values.any() else 1) > 0.5:
                return band, lazy.picked(cube, [band])
    if dataset.mask_flag_enums[0] != [MaskFlags.per_dataset]:
        return None, None

    def read(window: Window) -> np.ndarray:
        with lock, reading(path), environment():
            area = tuple((part.start, part.stop) for part in window[:2])
            return np.asarray(dataset.read_masks(1, window=area)[..., None])

    return None, LazyArray((*dataset.shape, 1), np.dtype(np.uint8), read, (*dataset.block_shapes[0], 1))


def _each(bands: list[tuple[Any, int]], name: str) -> list[Any]:
    """A property that rasterio gives for all of a dataset's bands at once."""
    lists = {layer: getattr(layer, name) for layer in {layer for layer, _ in bands}}
    return [lists[layer][band - 1] for layer, band in bands]


def _packing(bands: list[dict[str, str]]) -> dict[str, str]:
    """CF's scale and offset among plain tags. A factor of 100 or more is NEON's or MODIS's, which divides."""
    gains, offsets = (
        as_numbers([band.get(key, usual) for band in bands]) for key, usual in (("scale factor", 1), ("add offset", 0))
    )
    if not len(gains) == len(offsets) == len(bands) or (set(gains) == {1} and not offsets.any()):
        return {}
    gains[gains >= 100] **= -1
    return {"data gain values": ",".join(map(str, gains)), "data offset values": ",".join(map(str, offsets))}


def _fields(bands: list[tuple[Any, int]]) -> dict[str, str]:
    """Band metadata as ENVI fields. Programs keep it on each band or on the whole, in one of several domains."""

    def tags(layer: Any, band: int) -> dict[str, str]:
        return lowered(layer.tags(band, ns="IMAGERY") | layer.tags(band, ns="ENVI") | layer.tags(band))

    whole = tags(bands[0][0], 0)
    fields = described(whole.get("tifftag imagedescription", "")) | whole
    each = [with_wavelength(tags(*band)) for band in bands]
    named = from_names([name or "" for name in _each(bands, "descriptions")])
    if all("wavelength" in band for band in each) or not (named or "wavelength" in with_wavelength(fields)):
        if centres := [band["wavelength"] for band in each if "wavelength" in band]:
            units = next(band["wavelength units"] for band in each if "wavelength" in band)
            fields |= {"wavelength": ",".join(centres)} | ({"wavelength units": units} if units else {})
    elif "wavelength" not in fields:
        fields |= named
    if all(breadths := [band.get("fwhm", band.get("fwhm um", "")) for band in each]):
        fields["fwhm"] = ",".join(breadths)
    if all("bbl" in band for band in each):
        fields["bbl"] = ",".join(band["bbl"] for band in each)
    scales, offsets = _each(bands, "scales"), _each(bands, "offsets")
    if set(scales) == {1} and not any(offsets) and "int" in bands[0][0].dtypes[0] and "data gain values" not in fields:
        fields |= _packing([whole | band for band in each])
    if set(scales) != {1}:
        fields["data gain values"] = ",".join(map(str, scales))
        fields.pop("reflectance scale factor", None)
    if any(offsets):
        fields["data offset values"] = ",".join(map(str, offsets))
    return fields
