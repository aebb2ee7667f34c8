"""What files say about their axes, wavelengths, grid and no-data."""

import json
import re

import h5py
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from rasterio.enums import ColorInterp

from hsitune.data.describe import describe
from hsitune.data.formats.metadata import from_names
from hsitune.data.grid import describe_grid
from hsitune.data.readers import read_lidar, read_scene
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.data.source import Source, load_sources
from hsitune.data.survey import survey
from hsitune.data.writers import write_cube
from tests.formats import GRID, UTM, counting, save_envi, save_hdf5, save_mat, save_npy, save_raster
from tests.products import CENTRES, save_cf, save_netcdf, save_pages, save_slices

SHOWN = np.arange(42).reshape(6, 7) > 9
FIRST = counting().transpose(2, 0, 1)


def save_with_alpha(path, cube, alpha):
    values = np.dstack([cube, alpha]).astype("u2").transpose(2, 0, 1)
    with rasterio.open(path, "w", "GTiff", *values.shape[::-1], UTM, GRID, "uint16", photometric="minisblack") as file:
        file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
        file.write(values)
    return path


def test_an_alpha_band_or_a_mask_marks_no_data(tmp_path):
    alpha = save_with_alpha(tmp_path / "a.tif", counting(), SHOWN * 65535)
    masked = save_raster(tmp_path / "b.tif", counting(), edit=lambda file: file.write_mask(SHOWN))
    write_cube(tmp_path / "c.tif", read_scene(alpha), range(5))
    for path in alpha, masked, tmp_path / "c.tif":
        scene = read_scene(path)
        assert_array_equal(scene.cube[SHOWN], counting()[SHOWN])
        assert_array_equal(survey(scene).valid, SHOWN)
        assert describe(path)["nodata_share"] == 10 / 42
    assert_array_equal(np.isfinite(read_lidar(masked, scene)).all(-1), SHOWN)


def test_a_fourth_band_that_is_only_called_alpha_is_a_band(tmp_path):
    cube = counting((6, 7, 4), "u2")
    assert_array_equal(read_scene(save_with_alpha(tmp_path / "a.tif", cube[..., :3], cube[..., 3])).cube, cube)


def test_a_model_of_format_1_sees_its_training_file_as_it_did(tmp_path):
    scene = read_scene(save_with_alpha(tmp_path / "a.tif", counting(), SHOWN * 255))
    sensor = Sensor(6, tuple(range(6)), physical=False)
    assert_array_equal(sensor.read(sensor.interpret(scene)).values, np.dstack([counting(), SHOWN * 255]))
    sensor = Sensor(5, tuple(range(5)), (1000, 1000, 1000, 0, 1000), scale=1e-8, level=100, physical=False)
    assert_array_equal(sensor.read(sensor.interpret(Scene(counting(), CENTRES, scale=1e-4))).values, counting())


def test_a_header_beside_a_tiff_counts_unless_it_is_another_files(tmp_path):
    header = save_envi(tmp_path / "a.img", counting(), extra="data ignore value = 7\nbbl = {1, 0, 1, 1, 1}")
    path = save_raster(tmp_path / "a.tif", counting())
    assert read_scene(path).nodata is None
    (tmp_path / "a.img").unlink()
    scenes = [read_scene(path), read_scene(header)]
    header.rename(tmp_path / "a.tif.hdr")
    for scene in *scenes, read_scene(path):
        assert (scene.nodata, scene.bad_bands, scene.georeference.transform) == (7, (1,), GRID[:6])


def test_no_data_values_that_differ(tmp_path):
    cube = counting()
    by_band = save_envi(tmp_path / "a.img", cube, extra="data ignore value = {1, 2, 3, 4, 5}")
    assert np.argwhere(np.isnan(read_scene(by_band).physical()))[:, :2].tolist() == [[0, 0]] * 5
    two = save_cf(tmp_path / "a.nc", cube, _FillValue=3, missing_value=17)
    assert_array_equal(np.isnan(read_scene(two).physical()), np.isin(cube, (3, 17)))


def geographic(path, latitudes, classic=False):
    variables = {
        "rfl": (("time", "lat", "lon", "band"), counting()[None], {}),
        "dsm": (("lon", "lat"), counting()[..., 0].T, {"scale_factor": 0.5}),
        "lat": (("lat",), np.float32(latitudes), {"units": "degrees_north"}),
        "lon": (("lon",), np.float32(345.25 + np.arange(7) / 2), {"units": "degrees_east"}),
        "band": (("band",), np.float32(CENTRES), {}),
    }
    return save_netcdf(path, variables, classic)


@pytest.mark.parametrize("classic", [False, True])
def test_netcdf_in_degrees(tmp_path, classic):
    scene = read_scene(path := geographic(tmp_path / "a.nc", 42.25 + np.arange(6) / 2, classic))
    assert describe_grid(scene) == "6 × 7 pixels of 0.5 × 0.5 from (-15, 45) in EPSG:4326"
    assert scene.wavelengths == CENTRES
    assert_array_equal(scene.cube, counting()[::-1])
    assert_array_equal(read_lidar(f"{path}:dsm", scene), counting()[::-1, :, :1] / 2)
    uneven = read_scene(geographic(tmp_path / "b.nc", [1, 2, 3, 5, 8, 13], classic))
    assert uneven.georeference is None and "not evenly spaced" in uneven.notes[0]


def test_a_projection_given_by_its_parameters(tmp_path):
    mapping = {
        "grid_mapping_name": "transverse_mercator",
        "longitude_of_central_meridian": 15,
        "false_easting": 500_000,
    }
    mapping |= {"scale_factor_at_central_meridian": 0.9996, "semi_major_axis": 6378137, "inverse_flattening": 298.257}
    variables = {
        "rfl": (("band", "j", "i"), FIRST, {"grid_mapping": "utm"}),
        "j": (("j",), 5799.995 - np.arange(6) / 100, {"standard_name": "projection_y_coordinate", "units": "km"}),
        "i": (("i",), 400.005 + np.arange(7) / 100, {"standard_name": "projection_x_coordinate", "units": "km"}),
        "utm": (("one",), np.int32([0]), mapping),
    }
    grid = read_scene(save_netcdf(tmp_path / "a.nc", variables, classic=True)).georeference
    assert grid.transform == pytest.approx(GRID[:6])
    assert "Transverse_Mercator" in grid.crs and 'UNIT["metre"' in grid.crs


def test_pixel_numbers_are_no_grid_and_band_numbers_no_wavelengths(tmp_path):
    variables = {
        name: ((name,), np.arange(size), {}) for name, size in zip(("band", "y", "x"), FIRST.shape, strict=True)
    }
    scene = read_scene(save_netcdf(tmp_path / "a.nc", variables | {"cube": (("band", "y", "x"), FIRST, {})}))
    assert (scene.georeference, scene.wavelengths) == (None, None)
    assert_array_equal(scene.cube, counting())


def test_a_tiffs_description_gives_its_axes_and_wavelengths(tmp_path):
    for letters, order in ("YXC", (0, 1, 2)), ("CYX", (2, 0, 1)), ("YCX", (0, 2, 1)), ("XYS", (1, 0, 2)):
        scene = read_scene(
            save_pages(tmp_path / "a.tif", counting().transpose(order), axes=letters, wavelengths=CENTRES)
        )
        assert_array_equal(scene.cube, counting())
        assert scene.wavelengths == CENTRES
    for stored in counting(), FIRST:
        assert_array_equal(read_scene(save_pages(tmp_path / "a.tif", stored)).cube, counting())
    deep, labels = counting((6, 7, 30)), save_npy(tmp_path / "labels.npy", np.ones((6, 7)))
    assert_array_equal(read_scene(save_pages(tmp_path / "a.tif", deep), labels=labels).cube, deep)


def test_axes_is_followed_or_a_note_says_why_not(tmp_path, cli):
    stated = read_scene(save_cf(tmp_path / "a.nc", counting()), axes="columns, rows, bands")
    assert stated.size == (7, 6) and "though the file says rows × columns × bands" in stated.notes[-1]
    for path in save_raster(tmp_path / "a.tif", counting()), save_envi(tmp_path / "b.img", counting()):
        assert "axes is ignored" in cli("inspect", path, "--axes", "bsq").out
    assert "axes is ignored" in load_sources([Source(scene="indian_pines", axes="bsq")]).notes[-1]


def with_attributes(path, **attributes):
    with h5py.File(save_hdf5(path, cube=counting()), "r+") as file:
        file.attrs.update(attributes)
    return path


def described(path, name):
    return save_raster(
        path, counting(), edit=lambda file: setattr(file, "descriptions", list(map(name.format, CENTRES)))
    )


def tagged(path, name, unit=""):
    def edit(file):
        for band, centre in enumerate(CENTRES, 1):
            file.update_tags(band, **{name: f"{centre}{unit}"})

    return save_raster(path, counting(), edit=edit)


def esri(path):
    FIRST.astype("<u2").transpose(1, 0, 2).tofile(path.with_suffix(".bil"))
    lines = ["BYTEORDER I", "LAYOUT BIL", "NROWS 6", "NCOLS 7", "NBANDS 5", "NBITS 16", "WAVELENGTHS", *CENTRES]
    path.write_text("\n".join(map(str, [*lines, "WAVELENGTHS_END"])), newline="\r\n")
    return path


def with_description(path, text, cube=None):
    def edit(file):
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION=text)

    return save_raster(path, counting() if cube is None else cube, crs=None, transform=None, edit=edit)


def in_netcdf(path, about, **vectors):
    vectors = {name: (("band",), *vector) for name, vector in vectors.items()}
    return save_netcdf(path, {"cube": (("y", "x", "band"), counting(), about), **vectors})


def in_variables(path, name, **about):
    planes = {
        name.format(8 + band, centre): (("y", "x"), FIRST[band], dict.fromkeys(about, centre))
        for band, centre in enumerate(CENTRES)
    }
    return save_netcdf(path, planes | {"flags": (("y", "x"), FIRST[0], {})})


NAMED = [f"{centre} nm" for centre in CENTRES]
LISTED = json.dumps(CENTRES)[1:-1]
PLACES = {
    "an ESRI header": lambda at: esri(at / "a.hdr"),
    "an ESRI binary": lambda at: esri(at / "a.hdr").with_suffix(".bil"),
    "band names": lambda at: save_envi(
        at / "a", counting(), extra=f"band names = {{{LISTED.replace(',', ' nm,')} nm}}"
    ),
    "a plural": lambda at: save_envi(at / "a", counting(), extra=f"Wavelengths = {{{LISTED}}}"),
    "decimal commas": lambda at: save_envi(at / "a", counting(), extra=f"wavelength = {{{LISTED.replace('.', ',')}}}"),
    "descriptions": lambda at: described(at / "a.tif", "{}"),
    "long descriptions": lambda at: described(at / "a.tif", "band 1 ({} Nanometers)"),
    "descriptions with no unit": lambda at: described(at / "a.tif", "Resize (scan2.dat) ({})"),
    "ImageJ's labels": lambda at: save_slices(at / "a.tif", counting(), NAMED, ">"),
    "ImageJ's file names": lambda at: save_slices(at / "a.tif", counting(), [f"{c}.tif\n{c + 1}" for c in CENTRES]),
    "a line of a description": lambda at: with_description(at / "a.tif", f"ImageJ=1.11a\nwavelengths=[{LISTED}]\n"),
    "nested JSON": lambda at: with_description(at / "a.tif", json.dumps({"camera": {"wavelengths": CENTRES}})),
    "OME's names": lambda at: with_description(
        at / "a.tif", "<OME>" + "".join(f'<Channel ID="C:1" Name="{name}"/>' for name in NAMED)
    ),
    "rioxarray's names": lambda at: in_netcdf(at / "a.nc", {"long_name": NAMED}),
    "a standard name": lambda at: in_netcdf(
        at / "a.nc", {}, centre=(CENTRES, {"standard_name": "radiation_wavelength"})
    ),
    "a coordinate of text": lambda at: in_netcdf(at / "a.nc", {}, band=(np.array(NAMED, "S"), {})),
    "a variable a band": lambda at: in_variables(at / "a.nc", "B{}", wavelength=True),
    "variables' names": lambda at: in_variables(at / "a.nc", "rhos_{1:.1f}"),
    "a vector named bands": lambda at: save_mat(at / "a.mat", cube=counting(), bands=CENTRES),
    "tags": lambda at: tagged(at / "a.tif", "CENTER_WAVELENGTH", " nm"),
    "tags from netCDF": lambda at: tagged(at / "a.tif", "NETCDF_DIM_wavelength"),
    "the root's text": lambda at: with_attributes(at / "a.h5", wavelength=f"{{{LISTED}}}"),
    "metres": lambda at: with_attributes(at / "a.h5", band_centers=np.multiply(CENTRES, 1e-9)),
    "strings": lambda at: save_hdf5(at / "a.h5", cube=counting(), wavelengths=np.array(CENTRES, "S5")),
    "among other lists": lambda at: save_hdf5(
        at / "a.h5", cube=counting(), a_wavelength_fwhm=np.arange(5) + 7, a_wavelength_ok=np.ones(5), wl=CENTRES
    ),
    "the only hint of the axes": lambda at: save_mat(at / "a.mat", cube=FIRST, wavelength=CENTRES),
}


@pytest.mark.parametrize("place", PLACES)
def test_wavelengths_are_read_wherever_they_are(tmp_path, place):
    scene = read_scene(PLACES[place](tmp_path))
    assert scene.wavelengths == CENTRES
    assert_array_equal(scene.cube, counting())


@pytest.mark.parametrize("listed", [(1, 1, 0, 1, 1), (400, 500), (1, 2, 3, 4, 5)])
def test_a_list_that_holds_no_wavelengths_gets_a_note(tmp_path, listed):
    header = save_envi(tmp_path / "a.img", counting(), extra=f"wavelength = {{{str(listed)[1:-1]}}}")
    for scene in read_scene(header), read_scene(save_mat(tmp_path / "a.mat", cube=counting(), wavelength=listed)):
        assert scene.wavelengths is None and "wavelength" in scene.notes[0]


def test_a_table_of_wavelengths_gets_a_note(tmp_path):
    scene = read_scene(save_mat(tmp_path / "a.mat", cube=counting(), wavelengths=np.c_[CENTRES, CENTRES]))
    assert "not one list of wavelengths" in scene.notes[0]


def test_numbers_in_names():
    assert from_names(["a_450_5nm", "a_500_25nm"])["wavelength"] == "450.5,500.25"
    assert from_names(["a_120_450nm", "a_121_500nm"])["wavelength"] == "450,500"
    assert not from_names(["NDVI 2001", "NDVI 2005"])


def test_a_tiff_of_one_page_can_be_a_plain_array(tmp_path):
    stated = with_description(tmp_path / "a.tif", json.dumps({"shape": FIRST.shape, "axes": "CYX"}), FIRST)
    assert_array_equal(read_scene(stated).cube, counting())
    bare = with_description(tmp_path / "b.tif", json.dumps({"shape": FIRST.shape}), FIRST)
    assert_array_equal(read_scene(bare, axes="bsq").cube, counting())
    assert "axes is ignored" in read_scene(with_description(tmp_path / "c.tif", "A scan"), axes="bsq").notes[0]


def test_envi_with_a_mask_or_an_alpha_band(tmp_path):
    masked = save_raster(tmp_path / "a.img", counting(), "ENVI", edit=lambda file: file.write_mask(SHOWN))
    cube = np.dstack([counting(), SHOWN * 255]).astype("i2")
    for path in masked, save_envi(tmp_path / "b.img", cube, extra="band names = {a, b, c, d, e, Alpha}"):
        assert_array_equal(read_scene(path).physical(), np.where(SHOWN[..., None], counting(), np.nan))


def with_tags(path, dtype="i2", **tags):
    return save_raster(path, counting(dtype=dtype), edit=lambda file: file.update_tags(**tags))


def with_own_attributes(path, **attributes):
    with h5py.File(save_hdf5(path, cube=counting()), "r+") as file:
        file["cube"].attrs.update(attributes)
    return path


IDLE = "data gain values = {1, 1, 1, 1, 1}\ndata reflectance gain values = {0.01, 0.01, 0.01, 0.01, 0.01}"
UNITS = {
    "CF's tags": (lambda at: with_tags(at / "a.tif", scale_factor=0.01, add_offset=2), 0.01, 2),
    "a tag that divides": (lambda at: with_tags(at / "a.tif", Scale_Factor=100), 0.01, None),
    "a tag left on unpacked values": (lambda at: with_tags(at / "a.tif", "f4", scale_factor=0.01), None, None),
    "a slope": (lambda at: with_own_attributes(at / "a.h5", Slope=0.01, Intercept=2), 0.01, 2),
    "two words that divide": (lambda at: with_own_attributes(at / "a.h5", **{"Scale Factor": 100}), 0.01, None),
    "one word": (lambda at: with_own_attributes(at / "a.h5", ScaleFactor=0.01, AddOffset=2), 0.01, 2),
    "gains of 1": (lambda at: save_envi(at / "a", counting(), extra=IDLE), 0.01, None),
    "a comma": (lambda at: save_envi(at / "a", counting(), extra="reflectance scale factor = 100,0"), 0.01, None),
    "an inverse": (lambda at: save_envi(at / "a", counting(), extra="reflectance scale factor = 0.01"), 0.01, None),
}


@pytest.mark.parametrize("way", UNITS)
def test_units_however_they_are_stated(tmp_path, way):
    save, *expected = UNITS[way]
    scene = read_scene(save(tmp_path))
    assert [scene.scale, scene.offset] == expected


SAVED = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "old Mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "capitals and tabs": lambda text: text.replace(" = ", "\t=\t").upper().replace("Μ", "µ").encode(),
    "quoted": lambda text: re.sub(r"= (\w+)$", r'= "\1"', text, flags=re.MULTILINE).encode(),
    "blank lines": lambda text: text.replace("\n", "  \n\n").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_an_envi_header_however_it_was_saved(tmp_path, way):
    extra = "description = {Forêt près de l'étang}\nwavelength units = µm\nwavelength = {0.4, 0.5, 0.6, 0.7, 0.8}\n"
    header = save_envi(tmp_path / "a.img", counting(), "bil", 1, extra=extra + "data ignore value = 7")
    header.write_bytes(SAVED[way](header.read_text(encoding="utf-8")))
    scene = read_scene(header)
    assert (scene.wavelengths, scene.nodata) == ((400, 500, 600, 700, 800), 7)
    assert_array_equal(scene.cube, counting())
