"""Writing small files as xarray, tifffile and the sensors' ground segments do."""

import json
import struct

import h5py
import numpy as np
import scipy.io
from PIL import Image
from rasterio.crs import CRS

from tests.formats import GRID, UTM, save_envi, save_raster

WKT = CRS.from_user_input(UTM).to_wkt()
CENTRES = (450.5, 550.5, 650.5, 750.5, 850.5)
ENMAP = "ENMAP01-____L2A-DT0000000001_20240101T000000Z_001_V010402_20240102T000000Z"


def save_netcdf(path, variables, classic=False, **about):
    """`variables` maps a name to its dimensions, values and attributes."""
    sizes = {
        name: size
        for names, values, _ in variables.values()
        for name, size in zip(names, np.shape(values), strict=True)
    }
    if classic:
        with scipy.io.netcdf_file(path, "w", version=2) as file:
            for name, size in sizes.items():
                file.createDimension(name, size)
            for name, (names, values, attributes) in variables.items():
                stored = file.createVariable(name, np.asarray(values).dtype, names)
                stored.data[...] = values
                for key, value in attributes.items():
                    setattr(stored, key, value if isinstance(value, str) else np.asarray(value, float))
        return path
    with h5py.File(path, "w") as file:
        file.attrs.update(about)
        for name, (_, values, attributes) in variables.items():
            file.create_dataset(name, data=values, compression="gzip" if np.ndim(values) > 2 else None)
            file[name].attrs.update(attributes)
        for name, size in sizes.items():
            bare = name not in file and file.create_dataset(name, (size,), ">f4")
            file[name].make_scale("This is a netCDF dimension but not a netCDF variable." if bare else name)
        for name, (names, _, _) in variables.items():
            for axis, dimension in enumerate(names if names != (name,) else ()):
                file[name].dims[axis].attach_scale(file[dimension])
    return path


def save_cf(path, cube, order=(0, 1, 2), south_up=False, classic=False, **attributes):
    rows, columns = (np.arange(length) + 0.5 for length in cube.shape[:2])
    down = slice(None, None, -1 if south_up else 1)
    names = tuple(("y", "x", "wavelength")[axis] for axis in order)
    variables = {
        "reflectance": (names, cube[down].transpose(order), {"grid_mapping": "spatial_ref", **attributes}),
        "y": (("y",), (GRID.f + GRID.e * rows)[down], {}),
        "x": (("x",), GRID.c + GRID.a * columns, {}),
        "wavelength": (("wavelength",), np.divide(CENTRES, 1000), {"units": "um"}),
        "spatial_ref": (("one",) * classic, np.zeros((1,) * classic, "i4"), {"crs_wkt": WKT}),
    }
    return save_netcdf(path, variables, classic)


def save_pages(path, values, **about):
    """As tifffile saves an array: a page for each step along the first axis."""
    first, *rest = (Image.fromarray(np.ascontiguousarray(page, np.float32)) for page in values)
    first.save(path, save_all=True, append_images=rest, description=json.dumps({"shape": values.shape, **about}))
    return path


def save_slices(path, cube, labels, order="<"):
    """As ImageJ saves a stack: its labels follow another kind of metadata."""
    turn, codec = (1, "utf-16-be") if order == ">" else (-1, "utf-16-le")
    kinds = (b"info"[::turn], 1, b"labl"[::turn], len(labels))
    pieces = [b"IJIJ"[::turn] + struct.pack(f"{order}4sI4sI", *kinds), *(text.encode(codec) for text in ["7", *labels])]
    first, *rest = (Image.fromarray(page.astype(f"{order}u2")) for page in cube.transpose(2, 0, 1))
    tags = {270: "ImageJ=1.54f\nslices=5", 50838: tuple(map(len, pieces)), 50839: b"".join(pieces)}
    first.save(path, save_all=True, append_images=rest, tiffinfo=tags)
    return path


def save_emit(path, swath, rows=None, columns=None):
    """`rows` and `columns` are the look-up table, from 1."""
    variables = {
        "reflectance": (("downtrack", "crosstrack", "bands"), swath, {"_FillValue": np.float32([-9999])}),
        "sensor_band_parameters/good_wavelengths": (("bands",), np.uint8([1, 1, 1, 0, 1]), {}),
        "sensor_band_parameters/wavelengths": (("bands",), np.float32(CENTRES), {"units": "nm"}),
    }
    if rows is not None:
        variables["location/glt_x"] = ("ortho_y", "ortho_x"), columns, {"_FillValue": 0}
        variables["location/glt_y"] = ("ortho_y", "ortho_x"), rows, {"_FillValue": 0}
    return save_netcdf(path, variables, geotransform=GRID.to_gdal(), spatial_ref=WKT)


def save_neon(path, cube, divisor=10_000, nodata=-9999):
    with h5py.File(path, "w") as file:
        group = file.create_group("SITE/Reflectance")
        group.attrs.update(Band_Window_1_Nanometers=[540, 660], Band_Window_2_Nanometers=[1790, 1955])
        group["Reflectance_Data"] = cube
        group["Reflectance_Data"].attrs.update(Scale_Factor=[divisor], Data_Ignore_Value=[nodata], Interleave="BSQ")
        group["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = np.ones((*cube.shape[:2], 3), "u1")
        group["Metadata/Spectral_Data/Wavelength"] = CENTRES
        group["Metadata/Coordinate_System/EPSG Code"] = b"32633"
        group["Metadata/Coordinate_System/Map_Info"] = [
            b"UTM,  1.000,  1.000,  400000.00,  5800000.0,  10.0,  10.0,  33,  North,  WGS-84,  units=Meters, 0"
        ]
    return path


def save_prisma(path, cube):
    """The detectors overlap, and each has a channel that is switched off."""
    with h5py.File(path, "w") as file:
        file.attrs.update(Epsg_Code=32633, Product_ULcorner_easting=400_015.0, Product_ULcorner_northing=5_799_985.0)
        for name, bands, (low, high) in ("Vnir", [-1, 3, 1, 0], (0, 0.65535)), ("Swir", [4, 2, -1], (0.1, 1.4107)):
            on = np.array(bands) >= 0
            stored = (cube[..., bands] * on).transpose(0, 2, 1).astype("u2")
            file[f"HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/{name.upper()}_Cube"] = stored
            file[f"HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/{name.upper()}_PIXEL_L2_ERR_MATRIX"] = stored * 0
            file.attrs[f"List_Cw_{name}"] = np.float32(CENTRES)[bands] * on
            file.attrs[f"List_Cw_{name}_Flags"] = np.uint8(on & (np.array(bands) != 1))
            file.attrs.update({f"L2Scale{name}Min": np.float32(low), f"L2Scale{name}Max": np.float32(high)})
    return path


def save_enmap(folder, cube, gains=1e-4, offsets=0, nodata=-32768, suffix="TIF"):
    folder.mkdir(parents=True, exist_ok=True)
    facts = zip(*np.broadcast_arrays(CENTRES, gains, offsets), strict=True)
    bands = "".join(
        f'<bandID number="{number}"><wavelengthCenterOfBand>{centre}</wavelengthCenterOfBand>'
        f"<GainOfBand>{gain}</GainOfBand><OffsetOfBand>{offset}</OffsetOfBand></bandID>"
        for number, (centre, gain, offset) in enumerate(facts, 1)
    )
    spreads = "".join(f"<bandID><stdDeviation>{spread}</stdDeviation></bandID>" for spread in cube.std((0, 1)))
    (folder / f"{ENMAP}-METADATA.XML").write_text(
        f"<level_X><specific><backgroundValue>{nodata}</backgroundValue><bandCharacterisation>{bands}"
        f"</bandCharacterisation></specific><product><bandStatistics>{spreads}</bandStatistics></product></level_X>"
    )
    save_raster(folder / f"{ENMAP}-QL_VNIR.TIF", cube[..., :3])
    image = folder / f"{ENMAP}-SPECTRAL_IMAGE.{suffix}"
    if suffix == "TIF":
        return save_raster(image, cube)
    save_envi(image, cube, suffix.lower(), extra=MAP_INFO, header=image.with_suffix(".HDR"))
    return image


MAP_INFO = "map info = {UTM, 1, 1, 400000, 5800000, 10, 10, 33, North, WGS-84}"
