"""Writing small files in the real formats."""

import json
import warnings

import h5py
import numpy as np
import pyogrio
import rasterio
import scipy.io
import shapely
from rasterio import Affine

UTM = "EPSG:32633"
GRID = Affine(10, 0, 400_000, 0, -10, 5_800_000)
ENVI_TYPES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}


def counting(shape=(6, 7, 5), dtype="i2"):
    """No two neighbours are equal, so any mix-up of axes shows."""
    return (np.arange(np.prod(shape)) % 251 + 1).reshape(shape).astype(dtype)


def save_envi(binary, cube, interleave="bsq", order=0, offset=0, extra="", header=None):
    rows, columns, bands = cube.shape
    stored = cube.transpose({"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave])
    binary.write_bytes(b"\xff" * offset + stored.astype(cube.dtype.newbyteorder("<>"[order])).tobytes())
    header = header or binary.with_suffix(".hdr")
    header.write_text(
        f"ENVI\nsamples = {columns}\nlines = {rows}\nbands = {bands}\nheader offset = {offset}\n"
        f"data type = {ENVI_TYPES[cube.dtype.str[1:]]}\ninterleave = {interleave}\nbyte order = {order}\n{extra}\n",
        encoding="utf-8",
        newline="\r\n",
    )
    return header


def save_raster(path, values, driver="GTiff", crs=UTM, transform=GRID, edit=None, **options):
    values = np.atleast_3d(values)
    rows, columns, bands = values.shape
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", driver, columns, rows, bands, crs, transform, values.dtype, **options) as file,
    ):
        file.write(values.transpose(2, 0, 1))
        if edit:
            edit(file)
    return path


def save_npy(path, values):
    with path.open("wb") as file:
        np.save(file, values)
    return path


def save_npz(path, **arrays):
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)
    return path


def save_mat(path, **arrays):
    scipy.io.savemat(path, arrays, appendmat=False)
    return path


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values
    return path


def save_mat73(path, **arrays):
    """As MATLAB does: HDF5 after a text block, in compressed chunks, with the axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            stored = file.create_dataset(name, data=values.T, compression="gzip")
            stored.attrs["MATLAB_class"] = np.bytes_({"float64": "double"}.get(values.dtype.name, values.dtype.name))
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    return path


def place(row, column):
    return GRID.c + GRID.a * column, GRID.f + GRID.e * row


def box(top, left, bottom, right):
    """The polygon around rows top to bottom - 1 and columns left to right - 1 of GRID."""
    return shapely.box(*place(bottom, left), *place(top, right))


def save_shapes(path, shapes, crs=UTM, layer=None, **fields):
    columns = [np.array(values, object if isinstance(values[0], str) else None) for values in fields.values()]
    with warnings.catch_warnings(action="ignore"):
        pyogrio.raw.write(
            path, shapely.to_wkb(shapes), columns, list(fields), layer=layer, crs=crs, geometry_type="Unknown"
        )
    return path


def save_geojson(path, shapes, classes, **members):
    features = [
        {"type": "Feature", "properties": {"class": name}, "geometry": shape and shape.__geo_interface__}
        for shape, name in zip(shapes, classes, strict=True)
    ]
    text = json.dumps({"type": "FeatureCollection", **members, "features": features}, indent=1, ensure_ascii=False)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


def save_roi(path, size, regions):
    """`regions` pairs names with lists of rows and columns."""
    lines = ["; ENVI Output of ROIs (5.3)", f"; Number of ROIs: {len(regions)}"]
    lines += [f"; File Dimension: {size[1]} x {size[0]}"]
    for name, points in regions:
        lines += [";", f"; ROI name: {name}", "; ROI rgb value: {0, 205, 9}", f"; ROI npts: {len(points)}"]
    lines += [";   ID     X     Y    B1"]
    for _, points in regions:
        lines += [f"{n:6}{column + 1:6}{row + 1:6}  0.25" for n, (row, column) in enumerate(points, 1)] + [""]
    path.write_text("\n".join(lines), encoding="utf-8", newline="\r\n")
    return path
