import gc
import io
import shutil
import tarfile
import tempfile
import zipfile

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

from hsitune.data import lazy, limits
from hsitune.data.describe import describe
from hsitune.data.grid import describe_grid
from hsitune.data.readers import read_scene
from hsitune.data.source import Source, load_sources
from hsitune.errors import UserError
from tests.formats import GRID, box, counting, save_npy, save_npz, save_raster, save_shapes
from tests.products import CENTRES, ENMAP, save_emit, save_enmap, save_neon, save_prisma

ON_GRID = "6 × 7 pixels of 10 × 10 from (400000, 5800000) in EPSG:32633"


@pytest.fixture(params=[100, lazy.IN_MEMORY_BYTES], ids=["on disk", "in memory"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", request.param)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_emit_flags_are_not_wavelengths(tmp_path):
    scene = read_scene(save_emit(tmp_path / "a.nc", counting(dtype="f4")))
    assert (scene.wavelengths, scene.bad_bands, scene.nodata, scene.georeference) == (CENTRES, (3,), -9999, None)
    assert_array_equal(scene.cube, counting())


def test_emit_is_put_on_its_map_by_its_look_up_table(tmp_path, either_way):
    swath, rng = counting((40, 9, 5), "f4"), np.random.default_rng(0)
    rows, columns = rng.integers(1, 41, (6, 7)), rng.integers(1, 10, (6, 7))
    rows[0, :2] = columns[0, :2] = 0
    expected = np.where(rows[..., None], swath[rows - 1, columns - 1], -9999)
    scene = read_scene(path := save_emit(tmp_path / "a.nc", swath, rows, columns))
    assert (describe_grid(scene), scene.wavelengths, scene.bad_bands) == (ON_GRID, CENTRES, (3,))
    assert_array_equal(scene.cube[:, :], expected)
    assert_array_equal(scene.cube[:1, :2, 1:3], expected[:1, :2, 1:3])

    drawn = read_scene(path, labels=save_npy(tmp_path / "labels.npy", np.ones((40, 9))))
    assert_array_equal(drawn.cube[:, :], swath)
    assert drawn.georeference is None
    with pytest.raises(UserError, match="points beyond"):
        read_scene(save_emit(tmp_path / "b.nc", swath[:20], rows, columns))


def test_neon(tmp_path):
    crowns = save_shapes(tmp_path / "crowns.shp", [box(0, 0, 2, 2), box(3, 3, 4, 6)], taxon=["oak", "pine"])
    scene = load_sources([Source(cube=str(save_neon(tmp_path / "a.h5", counting())), labels=str(crowns))])
    assert (describe_grid(scene), scene.wavelengths, scene.bad_bands) == (ON_GRID, CENTRES, (1, 2))
    assert (scene.scale, scene.nodata, np.bincount(scene.labels.ids.flat).tolist()) == (1e-4, -9999, [35, 4, 3])
    assert_array_equal(scene.cube, counting())


def test_prismas_detectors_are_joined_in_order_of_wavelength(tmp_path, either_way):
    cube = counting()
    cube[0, 0] = 0
    path = save_prisma(tmp_path / "PRS_L2D.he5", cube)
    expected = np.where(cube, cube * [1e-5, 1e-5, 2e-5, 1e-5, 2e-5] + [0, 0, 0.1, 0, 0.1], np.nan)
    with zipfile.ZipFile(tmp_path / "PRS_L2D.zip", "w") as archive:
        archive.write(path, path.name)
    for scene in read_scene(path), read_scene(archive.filename):
        assert (scene.wavelengths, scene.bad_bands) == (CENTRES, (1,))
        assert describe_grid(scene) == ON_GRID.replace("10 × 10", "30 × 30")
        assert_allclose(scene.physical(), expected, rtol=1e-5)
    one = read_scene(f"{path}:HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/VNIR_Cube")
    assert (one.wavelengths, one.georeference) == ((450.5, 550.5, 750.5), scene.georeference)
    assert_array_equal(one.cube[:, :], cube[..., [0, 1, 3]])
    with h5py.File(other := shutil.copy(path, tmp_path / "other.he5"), "r+") as file:
        file.attrs["List_Cw_Swir"] = [1200]
    with pytest.raises(UserError, match="List_Cw_Swir does not list the 3 bands"):
        read_scene(other)


@pytest.mark.parametrize("suffix", ["TIF", "BSQ"])
def test_enmap_by_any_of_its_names(tmp_path, scratch, either_way, suffix):
    cube = counting()
    cube[..., 2] = -32768
    image = save_enmap(tmp_path / "order" / ENMAP, cube, offsets=-0.1, suffix=suffix)
    (tmp_path / "packed" / "L2A").mkdir(parents=True)
    inner = shutil.make_archive(tmp_path / "packed" / "L2A" / ENMAP, "zip", tmp_path / "order")
    outer = shutil.make_archive(tmp_path / "dims", "gztar", tmp_path / "packed")
    for name in image, image.parent, image.with_name(f"{ENMAP}-METADATA.XML"), tmp_path / "order", inner, outer:
        scene = read_scene(name)
        assert (describe_grid(scene), scene.wavelengths, scene.bad_bands) == (ON_GRID, CENTRES, (2,))
        assert (scene.scale, scene.offset, scene.nodata, describe(name)["format"]) == (1e-4, -0.1, -32768, "EnMAP")
        assert_array_equal(scene.cube[:, :], cube)
    del scene
    gc.collect()
    assert not any(scratch.iterdir())


def test_enmap_with_a_part_missing_or_changed(tmp_path):
    image = save_enmap(tmp_path, counting()[..., :4])
    with pytest.raises(UserError, match=r"describes 5 bands.*has 4"):
        read_scene(image)
    image.unlink()
    with pytest.raises(UserError, match="no SPECTRAL_IMAGE beside it"):
        read_scene(tmp_path)


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "inner.zip", "a.npz", "header.tgz"])
def test_a_small_archive_that_unpacks_to_a_huge_one_is_refused(tmp_path, scratch, monkeypatch, name):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    zeros, path = bytes(8 << 20), tmp_path / name
    if name.endswith(".zip"):
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.tif", zeros)
        with zipfile.ZipFile(path, "w") as outer:
            outer.writestr("a.zip", content.getvalue())
        path.write_bytes(content.getvalue() if name == "a.zip" else path.read_bytes())
    elif name == "a.npz":
        save_npz(path, cube=np.zeros((1024, 1024, 8), "u1"))
    else:
        entry = tarfile.TarInfo("a.tif" if name == "a.tar.gz" else "a" * len(zeros))
        entry.size = len(zeros) * (name == "a.tar.gz")
        with tarfile.open(path, "w:gz") as bundle:
            bundle.addfile(entry, io.BytesIO(zeros))
    with pytest.raises(UserError, match="the limit is"):
        read_scene(path)
    assert not any(scratch.iterdir())


def test_an_archive_writes_nothing_outside_its_folder_and_follows_no_link(tmp_path, scratch):
    save_raster(tmp_path / "cube.tif", counting())
    with tarfile.open(tmp_path / "a.tar", "w") as bundle:
        bundle.add(tmp_path / "cube.tif", "../escaped.tif")
        link = tarfile.TarInfo("link.tif")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "cube.tif")
        bundle.addfile(link)
    assert_array_equal(read_scene(tmp_path / "a.tar").cube, counting())
    assert not (scratch / "escaped.tif").exists()


@pytest.mark.parametrize(
    ("names", "centres"),
    [
        ("s_B1 s_B2 s_B8 s_B8A s_B11", None),
        ("450.5nm 550.5nm 950nm 1050nm 2200nm", (450.5, 550.5, 950, 1050, 2200)),
        ("leaf2_450 leaf2_550 leaf2_950 leaf2_1050 leaf2_2200", (450, 550, 950, 1050, 2200)),
    ],
)
def test_a_folder_or_pattern_of_one_file_a_band(tmp_path, cli, names, centres):
    (folder := tmp_path / "bands [v2]").mkdir()
    cube = counting()
    for band, name in enumerate(names.split()):
        save_raster(folder / f"{name}.tif", cube[..., band], nodata=cube[0, band, band])
    expected = np.where(cube == cube[0, range(5), range(5)], np.nan, cube)
    assert_array_equal(read_scene(folder / "*.tif").physical(), expected)
    save_raster(folder / "preview.tif", cube[..., :3])
    scene = read_scene(folder)
    assert_array_equal(scene.physical(), expected)
    assert (describe_grid(scene), scene.wavelengths) == (ON_GRID, centres)
    assert "preview.tif" in scene.notes[1]
    assert "overwrite the input" in cli("bands", folder, "-n", 2, "-o", folder / f"{name}.tif").err
    with pytest.raises(UserError, match=r"preview\.tif has 3 bands"):
        read_scene(folder / "*.tif")
    save_raster(folder / f"{name}.tif", cube[..., 0], transform=Affine(10, 0, 400_070, *GRID[3:6]))
    with pytest.raises(UserError, match=r"400070.*one grid"):
        read_scene(folder)


def test_folders_patterns_and_archives_lead_only_to_local_files(tmp_path):
    (folder := tmp_path / "bands").mkdir()
    source = "<SimpleSource><SourceFilename>/vsicurl/http://127.0.0.1:9/a.tif</SourceFilename></SimpleSource>"
    virtual = (
        f'<VRTDataset rasterXSize="7" rasterYSize="6"><VRTRasterBand band="1">{source}</VRTRasterBand></VRTDataset>'
    )
    for name in "b1.vrt", "b2.vrt", "b1.tif", "b2.tif":
        (folder / name).write_text(virtual)
    with pytest.raises(UserError, match="not a local file"):
        read_scene(folder / "*.vrt")
    for name in folder, shutil.make_archive(tmp_path / "a", "zip", folder):
        with pytest.raises(UserError, match="in no format"):
            read_scene(name)
