"""Writing some of a cube's bands to a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np

from hsitune.data.formats import envi, gdal
from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import Georeference, Scene
from hsitune.data.survey import strips
from hsitune.data.units import factor
from hsitune.errors import UserError
from hsitune.files import replacing

_ENVI = (".hdr", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip")
SUFFIXES = (".tif", ".tiff", *_ENVI, ".npy")

Strips = Iterator[tuple[slice, np.ndarray]]


def check_cube_path(path: str | Path) -> None:
    """Refuse, before any work, a name that `write_cube` would refuse."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"Cannot tell a format from the name {path.name}. End it with one of {', '.join(SUFFIXES)}.")
    if path.suffix.lower() in _ENVI:
        header, binary = envi_pair(path)
        if header.exists() and (others := [other for other in envi.binaries(header) if other != binary]):
            raise UserError(f"Writing {path} would replace {header.name}, the header of {others[0].name}. Rename it.")


def write_cube(path: str | Path, scene: Scene, bands: Sequence[int]) -> None:
    """The file's own values of these bands, as GeoTIFF, ENVI or .npy, which holds the values alone."""
    path, picked = Path(path), [int(band) for band in bands]
    check_cube_path(path)
    if not picked or not 0 <= min(picked) <= max(picked) < scene.bands:
        raise UserError(f"Cannot write bands {picked}: choose from 0 to {scene.bands - 1}.")
    # Neither GeoTIFF nor ENVI has both of these types.
    dtype = np.dtype({"int8": "int16", "float16": "float32"}.get(scene.cube.dtype.name, scene.cube.dtype.name))
    nodata = scene.nodata if _fits(scene.nodata, dtype) else None

    def read(window: Window) -> np.ndarray:
        values = scene.cube[window[0], window[1]][..., picked]
        values[np.logical_not(scene.shown(*window[:2]))] = nodata or 0
        return values

    chosen = replace(
        scene,
        cube=LazyArray((*scene.size, len(picked)), dtype, read),
        wavelengths=scene.wavelengths and tuple(scene.wavelengths[band] for band in picked),
        fwhm=scene.fwhm and tuple(scene.fwhm[band] for band in picked),
        bad_bands=tuple(place for place, band in enumerate(picked) if band in scene.bad_bands),
        nodata=nodata,
        scale=factor(scene.units.scale[picked], 1),
        offset=factor(scene.units.offset[picked], 0),
    )
    parts = ((rows, chosen.cube[rows, :]) for rows in strips(scene))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() in _ENVI:
            _write_envi(path, chosen, parts, picked)
        elif path.suffix.lower() == ".npy":
            with replacing(path) as scratch, scratch.open("wb") as file:
                header = {"descr": dtype.str, "fortran_order": False, "shape": chosen.cube.shape}
                np.lib.format.write_array_header_1_0(file, header)
                _write_raw(file, chosen, parts, "bip")
        else:
            _write_geotiff(path, chosen, parts, picked)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}. Check the folder and its space.") from None


def _fits(nodata: float | None, dtype: np.dtype) -> bool:
    if nodata is None or dtype.kind == "f":
        return True
    return float(nodata).is_integer() and np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max


def profile(grid: Georeference | None) -> dict[str, object]:
    from rasterio import Affine

    return {"crs": grid.crs, "transform": Affine(*grid.transform)} if grid else {}


def _write_geotiff(path: Path, scene: Scene, parts: Strips, sources: Sequence[int]) -> None:
    import rasterio

    rows, columns, bands = scene.cube.shape
    options = profile(scene.georeference)
    options |= {"dtype": scene.cube.dtype, "nodata": scene.nodata, "bigtiff": "if_safer", "photometric": "minisblack"}
    with (
        gdal.environment(),
        replacing(path) as scratch,
        rasterio.open(scratch.absolute(), "w", "GTiff", columns, rows, bands, **options) as file,
    ):
        file.descriptions = [f"Band {band}" for band in sources]
        if scene.states_units:
            file.scales, file.offsets = scene.units.scale.tolist(), scene.units.offset.tolist()
        for band in range(bands):
            file.update_tags(band + 1, bbl=int(band not in scene.bad_bands))
            if scene.wavelengths:
                file.update_tags(band + 1, wavelength=scene.wavelengths[band], wavelength_units="Nanometers")
        for strip, values in parts:
            file.write(values.transpose(2, 0, 1), window=((strip.start, strip.start + len(values)), (0, columns)))
    Path(f"{path}.aux.xml").unlink(missing_ok=True)  # an older file's metadata would override this one's


def envi_pair(path: Path) -> tuple[Path, Path]:
    return (path, path.with_suffix(".img")) if path.suffix.lower() == ".hdr" else (path.with_suffix(".hdr"), path)


def _write_envi(path: Path, scene: Scene, parts: Strips, sources: Sequence[int]) -> None:
    header, binary = envi_pair(path)
    interleave = binary.suffix[1:].lower() if binary.suffix[1:].lower() in envi.INTERLEAVES else "bsq"
    fields: dict[str, object] = dict(zip(("lines", "samples", "bands"), scene.cube.shape, strict=True))
    fields |= {
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": next(code for code, kind in envi.TYPES.items() if kind == scene.cube.dtype.str[1:]),
        "interleave": interleave,
        "byte order": int(scene.cube.dtype.str[0] == ">"),
        **map_fields(scene.georeference),
        "data ignore value": scene.nodata,
        **_calibration(scene),
        "band names": braced([f"Band {band}" for band in sources]),
        "wavelength units": scene.wavelengths and "Nanometers",
        "wavelength": scene.wavelengths and braced(scene.wavelengths),
        "fwhm": scene.fwhm and braced(scene.fwhm),
        "bbl": braced([int(band not in scene.bad_bands) for band in range(scene.bands)]),
    }
    text = "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in fields.items() if value is not None)
    with replacing(header) as new_header, replacing(binary) as new_binary, new_binary.open("wb") as file:
        new_header.write_text(text, encoding="utf-8")
        _write_raw(file, scene, parts, interleave)
    Path(f"{binary}.aux.xml").unlink(missing_ok=True)


def _calibration(scene: Scene) -> dict[str, object]:
    if scene.offset or isinstance(scene.scale, tuple):
        units = scene.units
        return {"data gain values": braced(units.scale.tolist()), "data offset values": braced(units.offset.tolist())}
    return {"reflectance scale factor": scene.scale and 1 / scene.scale}


def braced(values: Sequence[object]) -> str:
    """An entry on each line, since GDAL limits a line's length."""
    return "{\n" + ",\n".join(map(str, values)) + "}"


def map_fields(grid: Georeference | None) -> dict[str, str]:
    """What GDAL writes in the header of a tiny file with the same georeference."""
    if grid is None:
        return {}
    import rasterio

    with gdal.environment(), TemporaryDirectory() as folder:
        rasterio.open(Path(folder, "tiny.img"), "w", "ENVI", 2, 1, 1, dtype="uint8", **profile(grid)).close()
        fields = envi.parse(Path(folder, "tiny.hdr").read_text(encoding="utf-8"))
    return {key: fields[key] for key in envi.MAP_FIELDS if key in fields}


def _write_raw(file: IO[bytes], scene: Scene, parts: Strips, interleave: str) -> None:
    rows, columns = scene.size
    for strip, values in parts:
        ordered = values.transpose(envi.INTERLEAVES[interleave])
        if interleave != "bsq":
            file.write(ordered.tobytes())
            continue
        for band, plane in enumerate(ordered):
            file.seek((band * rows + strip.start) * columns * values.itemsize)
            file.write(plane.tobytes())
