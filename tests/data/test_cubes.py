import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rasterio.crs import CRS

import hsitune
from hsitune.data import lazy
from hsitune.data.readers import read_scene
from hsitune.data.source import Source, load_sources
from hsitune.data.survey import survey
from hsitune.data.writers import write_cube
from hsitune.errors import UserError
from tests import formats
from tests.formats import counting, save_envi, save_mat, save_mat73, save_npy, save_raster
from tests.scenes import generate

SAVERS = {
    "v5.MAT": lambda path, cube: save_mat(path, cube=cube),
    "v73.mat": lambda path, cube: save_mat73(path, cube=cube),
    "bsq.BSQ": lambda path, cube: save_envi(path, cube, "bsq", order=1),
    "bil.dat": lambda path, cube: save_envi(path, cube, "bil", offset=7),
    "bip.Img": lambda path, cube: save_envi(path, cube, "bip"),
    "strips.TIF": save_raster,
    "tiles.tiff": lambda path, cube: save_raster(path, cube, tiled=True, blockxsize=32, blockysize=32, compress="lzw"),
    "erdas.img": lambda path, cube: save_raster(path, cube, "HFA"),
    "esri.bil": lambda path, cube: save_raster(path, cube, "EHdr"),
    "plain.h5": lambda path, cube: formats.save_hdf5(path, **{"flight/Reflectance": cube.astype(">i2")}),
    "c.NPY": save_npy,
    "fortran.npy": lambda path, cube: save_npy(path, np.asfortranarray(cube, ">i2")),
    "packed.npz": lambda path, cube: formats.save_npz(path, cube=cube),
}


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", 10_000)
    monkeypatch.setattr(lazy, "COPY_BYTES", 5_000)


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_array(tmp_path, name):
    (folder := tmp_path / "Mes données #1 [v2.0]").mkdir()
    cube = hsitune.read_scene(SAVERS[name](folder / f"Forêt Nord 2.1 {name}", counting())).cube
    assert type(cube) is np.ndarray
    assert cube.dtype == np.int16 and cube.flags.c_contiguous and cube.flags.writeable
    assert_array_equal(cube, counting())


@pytest.mark.parametrize("name", [name for name in SAVERS if name != "v5.MAT"])
def test_a_large_cube_is_read_by_the_window(tmp_path, small_memory, name):
    whole = counting((70, 45, 6))
    cube = read_scene(SAVERS[name](tmp_path / name, whole)).cube
    assert isinstance(cube, lazy.LazyArray)
    windows = [np.s_[60:99, 40:99], np.s_[3:9, :], np.s_[80:90, :], np.s_[-3:, ::-2], np.s_[..., 2], np.s_[4]]
    windows += [np.s_[[5, 2], [1, 44]], np.s_[:2, :2, [4, 1]]]
    with ThreadPoolExecutor(4) as threads:
        for window, values in zip(windows, threads.map(cube.__getitem__, windows), strict=True):
            assert values.dtype == np.int16
            assert_array_equal(values, whole[window], strict=True)
    assert_array_equal(np.asarray(cube), whole)


def test_a_window_of_a_huge_cube_takes_little_memory(tmp_path):
    header = save_envi(tmp_path / "huge.img", counting((1, 1, 200)), order=1)
    header.write_text(header.read_text() + "samples = 4000\nlines = 2500\n")
    with (tmp_path / "huge.img").open("r+b") as file:
        file.truncate(4_000_000_000)
    tracemalloc.start()
    window = read_scene(header).cube[2490:2600, :10]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert window.shape == (10, 10, 200) and peak < 20_000_000


def test_every_envi_layout(tmp_path):
    for kind, interleave, order in itertools.product(formats.ENVI_TYPES, ("bsq", "bil", "bip"), (0, 1)):
        cube = counting(dtype=kind)
        header = save_envi(tmp_path / "a.img", cube, interleave, order, offset=13)
        assert_array_equal(read_scene(header).cube, cube, strict=True)


@pytest.mark.parametrize(
    ("binary", "header"),
    [("a.v1", "a.v1.hdr"), ("a.raw", "a.raw.hdr"), ("a.DAT", "a.HDR"), ("a", "a.hdr"), ("a.odd", "a.hdr")],
)
def test_either_file_of_an_envi_pair_may_be_named(tmp_path, binary, header):
    save_envi(tmp_path / binary, counting(), header=tmp_path / header)
    save_raster(tmp_path / "a.png", counting((2, 2), "u1"), "PNG", None, None)
    for name in (binary, header):
        assert_array_equal(read_scene(tmp_path / name).cube, counting())
    assert read_scene(tmp_path / "a.png").cube.shape == (2, 2, 1)


def test_half_an_envi_pair_says_which_names_were_tried(tmp_path):
    header = save_envi(tmp_path / "a.img", counting())
    (tmp_path / "a.img").rename(tmp_path / "b.img")
    with pytest.raises(UserError, match=r"no binary.*a, a\.img, a\.dat"):
        read_scene(header)
    with pytest.raises(UserError, match=r"b\.img\.hdr or b\.hdr"):
        read_scene(tmp_path / "b.img")


def test_an_untidy_envi_header(tmp_path):
    cube = counting(dtype="u2")
    cube[0, 0] = 999
    cube.transpose(0, 2, 1).tofile(tmp_path / "a.raw")
    (tmp_path / "a.hdr").write_text(
        "ENVI\n; lines = 99\ndescription = {Forêt {nord},\n bands = 3}\nsensor type =\n"
        "SAMPLES=7\n  Lines\t=  6 ; rows\n"
        "BANDS = 5\n\nData  Type = 12\nINTERLEAVE = BIL\nband names = {}\nBBL = {1, 0, 1.0,\n1, 0.0}\n"
        "Data Ignore Value = 9.99e+002\nreflectance scale factor = 10000\nwavelength units = µm\n"
        "Wavelength =\n{0.4, 0.5,\n 0.7, 0.65, 2.1, }\n"
        "map info = {UTM, 1.5, 1.5,\n400005, 5799995, 10, 10, 33, North, WGS-84, units=Meters}",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    scene = read_scene(tmp_path / "a.raw")
    assert_array_equal(scene.cube, cube)
    assert scene.wavelengths == (400, 500, 700, 650, 2100)
    assert (scene.nodata, scene.scale) == (999, 1e-4)
    assert scene.georeference.transform == formats.GRID[:6]
    assert CRS.from_wkt(scene.georeference.crs).to_epsg() == 32633
    found = survey(scene)
    assert found.sensor.kept == (0, 2, 3) and not found.valid[0, 0] and found.valid.sum() == 41

    changed = read_scene(tmp_path / "a.hdr", drop_bands=[0, "2-3"], nodata=-1)
    assert (changed.bad_bands, changed.nodata) == ((0, 2, 3), -1)
    with pytest.raises(UserError, match="0 to 4"):
        read_scene(tmp_path / "a.hdr", drop_bands=["3-5"])


@pytest.mark.parametrize("name", ["bip.Img", "c.NPY"])
def test_a_short_binary_is_refused_with_both_sizes(tmp_path, name):
    SAVERS[name](path := tmp_path / name, counting())
    content = path.read_bytes()
    path.write_bytes(content[:-20])
    with pytest.raises(UserError, match=f"has {len(content) - 20} bytes.*describes {len(content)}"):
        read_scene(path)


@pytest.mark.parametrize("name", SAVERS)
def test_a_cut_off_file_is_refused(tmp_path, name):
    SAVERS[name](path := tmp_path / name, counting((70, 45, 6)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError):
        read_scene(path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bands = 100000", "limit is 4,096 bands"),
        ("samples = 999999999999", "limit is 500,000,000 pixels"),
        ("lines = -3", "whole number"),
        ("band names = {a, b\nbyte order = 1\nfwhm = {1, 2}", "`band names` are not closed"),
        ("lines = 0", "holds nothing"),
        ("lines = 3", "its header describes 6,000"),
        ("data type = 6", "not a real number"),
        ("interleave = bps", "bsq, bil or bip"),
        ("data ignore value = none", "one number"),
    ],
)
def test_a_header_that_cannot_be_right(tmp_path, line, message):
    with pytest.raises(UserError, match=message):
        read_scene(save_envi(tmp_path / "a.img", counting((6, 20, 50)), extra=line))


def test_a_small_file_that_claims_a_vast_cube(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cube", (20_000, 20_000, 4000), "f4", chunks=(8, 8, 8))
    with pytest.raises(UserError, match="limit"):
        read_scene(tmp_path / "a.h5")


@pytest.mark.parametrize("save", [save_mat, save_mat73, formats.save_hdf5, formats.save_npz])
def test_the_only_fitting_array_is_taken(tmp_path, save):
    path = tmp_path / ("a.npz" if save is formats.save_npz else "a.mat")
    centres = np.array([[400, 500, 600, 700, 800]], "u2")
    save(path, hsi=counting(), gt=counting((6, 7)) % 2 + 1, wavelengths=centres)
    scene = load_sources([Source(cube=str(path), labels=str(path))])
    assert_array_equal(scene.cube, counting())
    assert_array_equal(scene.labels.ids, counting((6, 7)) % 2 + 1)
    assert scene.wavelengths == (400, 500, 600, 700, 800)

    save(other := path.with_stem("b"), one=counting(), two=counting((4, 3, 2)))
    with pytest.raises(UserError, match=r"one \(6×7×5 int16\), two \(4×3×2 int16\)"):
        read_scene(other)
    with pytest.raises(UserError, match="no numeric array 'three'"):
        read_scene(f"{other}:three")
    assert read_scene(f"{other}:two").cube.shape == (4, 3, 2)


def test_a_cube_inside_a_struct(tmp_path):
    returns = np.empty((1, 2), object)
    returns[0] = {"z": counting((6, 7, 2))}, {"z": counting((6, 7, 2)) + 1}
    path = save_mat(tmp_path / "a.mat", hsi={"Data": counting(), "Lidar": returns, "name": "campus"})
    scene = load_sources([Source(cube=f"{path}:hsi.Data", lidar=f"{path}:hsi.Lidar[1].z")])
    assert_array_equal(scene.cube, counting())
    assert_array_equal(scene.lidar, counting((6, 7, 2)) + 1)
    for path in (
        save_mat(tmp_path / "b.mat", hsi={"Data": counting()}),
        save_mat73(tmp_path / "c.mat", **{"hsi/Data": counting()}),
    ):
        assert_array_equal(read_scene(path).cube, counting())
        assert_array_equal(read_scene(f"{path}:hsi.Data").cube, counting())


@pytest.mark.parametrize("size", [(20, 30), (20, 20)])
def test_the_labels_grid_settles_the_axes(tmp_path, size):
    cube, ids = generate(size, ids=(1, 2, 3, 4, 5), field=5, noise=0.05)
    labels = str(save_npy(tmp_path / "labels.npy", ids))
    table = cube.reshape(-1, 12)
    for stored in cube.transpose(2, 0, 1), cube.transpose(0, 2, 1), table, table.T, cube.reshape(-1, 12, order="F").T:
        for path in save_npy(tmp_path / "a.npy", stored), save_mat(tmp_path / "a.mat", Y=stored):
            scene = load_sources([Source(cube=str(path), labels=labels)])
            assert_array_equal(scene.cube, cube)
            assert scene.notes


def test_without_labels_only_axes_turns_an_array(tmp_path):
    path = save_npy(tmp_path / "a.npy", counting().transpose(2, 0, 1))
    assert read_scene(path).cube.shape == (5, 6, 7)
    for axes in ["bands", "rows", "columns"], "bands, rows, cols", "CHW", "bsq", ["band", "y", "x"]:
        assert_array_equal(read_scene(path, axes=axes).cube, counting())
    with pytest.raises(UserError, match=r"\[bands, rows, columns\]"):
        read_scene(path, axes="bands, bands, rows")
    table = save_mat(tmp_path / "a.mat", Y=counting().reshape(-1, 5, order="F").T, nRow=6, nCol=7)
    assert_array_equal(read_scene(table).cube, counting())


def test_pickles_are_never_loaded(tmp_path):
    objects = np.array([{"cube": 1}], object)
    with pytest.raises(UserError, match="pickled"):
        read_scene(save_npy(tmp_path / "a.npy", objects))
    assert read_scene(formats.save_npz(tmp_path / "a.npz", meta=objects, cube=counting())).bands == 5


def test_a_tiff_with_a_page_for_each_band(tmp_path):
    for band in range(5):
        save_raster(tmp_path / "a.tif", counting()[..., band], append_subdataset=band > 0)
    assert_array_equal(read_scene(tmp_path / "a.tif").cube, counting())


def test_netcdf(tmp_path):
    import rasterio.shutil

    rasterio.shutil.copy(save_raster(tmp_path / "a.tif", counting()), tmp_path / "a.nc", driver="netCDF")
    scene = read_scene(tmp_path / "a.nc")
    assert_array_equal(scene.cube, counting())
    assert scene.georeference.transform == formats.GRID[:6]


def test_a_missing_file_points_to_the_nearest_name(tmp_path):
    save_npy(tmp_path / "field.npy", counting())
    with pytest.raises(UserError, match=r"Did you mean field\.npy"):
        read_scene(tmp_path / "feild.npy")


@pytest.mark.parametrize("name", ["Bände 1.2.tif", "out.hdr", "out.bil", "out.bip", "out.npy"])
def test_written_bands_read_back(tmp_path, monkeypatch, name):
    monkeypatch.setattr("hsitune.data.survey.STRIP_VALUES", 140)
    extra = "wavelength = {400.5, 500, 600, 700, 800}\nbbl = {1, 0, 1, 1, 1}\ndata ignore value = -99\n"
    extra += "reflectance scale factor = 10000\nmap info = {UTM, 1, 1, 400000, 5800000, 10, 10, 33, North, WGS-84}"
    write_cube(tmp_path / name, read_scene(save_envi(tmp_path / "a.img", counting(), extra=extra)), [4, 0, 1])
    back = read_scene(tmp_path / name)
    assert_array_equal(back.cube, counting()[..., [4, 0, 1]], strict=True)
    if not name.endswith(".npy"):
        assert (back.wavelengths, back.bad_bands, back.nodata, back.scale) == ((800, 400.5, 500), (2,), -99, 1e-4)
        assert back.georeference.transform == formats.GRID[:6]
        assert CRS.from_wkt(back.georeference.crs).to_epsg() == 32633


@pytest.mark.parametrize("name", ["out.tif", "out.hdr", "out.npy"])
def test_a_failed_write_leaves_the_old_file(tmp_path, name):
    def fail(window):
        raise OSError(28, "No space left on device")

    scene = read_scene(save_npy(tmp_path / "a.npy", counting()))
    write_cube(tmp_path / name, scene, [0])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match="No space"):
        write_cube(tmp_path / name, type(scene)(lazy.LazyArray((6, 7, 5), np.dtype("i2"), fail)), [1, 2])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_writing_spares_another_cubes_header(tmp_path):
    scene = read_scene(save_envi(tmp_path / "a.raw", counting()))
    with pytest.raises(UserError, match=r"header of a\.raw"):
        write_cube(tmp_path / "a.img", scene, [0])
