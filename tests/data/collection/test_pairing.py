import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio import Affine

from hsitune.data.collection.members import cubes_in
from hsitune.data.source import Source, images_of, load_images, load_sources
from hsitune.errors import UserError
from tests.formats import GRID, box, counting, save_envi, save_geojson, save_mat, save_npy, save_raster, save_shapes
from tests.tiles import noise, save_image, save_tiles


def pairs(cubes, labels):
    images = images_of(Source(cube=str(cubes), labels=str(labels)))
    return {image.name: image.labels and image.labels.rpartition("/")[2] for image in images}


def test_only_cubes_count_as_cubes(tmp_path):
    (folder := tmp_path / "tiles [v2]").mkdir()
    save_envi(folder / "a10.img", counting())
    save_envi(folder / "a9", counting(), header=folder / "a9.hdr")
    save_envi(folder / "b.dat", counting(), header=folder / "b.dat.hdr")
    save_raster(folder / "c.TIF", counting())
    for name in (
        "c.TIF.aux.xml",
        "c.tfw",
        "c.prj",
        "c.TIF.ovr",
        "._c.TIF",
        "Thumbs.db",
        "notes.txt",
        "c.png",
        "x.gpkg",
    ):
        (folder / name).write_text("x")
    for name in (folder, folder / "*"):
        assert [path.rpartition("/")[2] for path in cubes_in(str(name))] == ["a9.hdr", "a10.img", "b.dat", "c.TIF"]
    assert cubes_in(str(folder / "c.TIF")) is None

    for band in range(4):
        save_raster(tmp_path / f"B{band}.tif", counting()[..., band])
    assert cubes_in(str(tmp_path)) is cubes_in(str(tmp_path / "B*.tif")) is None


@pytest.mark.parametrize(
    ("cubes", "labels", "expected"),
    [
        ("t1 t10 t2", "t1 t2", {"t1": "t1", "t2": "t2", "t10": None}),
        ("img_1_2 img_2_1", "01-02_mask 02-01_mask", {"img_1_2": "01-02_mask", "img_2_1": "02-01_mask"}),
        ("p1_june p1_july p11_june", "p1 p11", {"p1_june": "p1", "p1_july": "p1", "p11_june": "p11"}),
    ],
)
def test_pairing_by_name(tmp_path, cubes, labels, expected):
    for name in cubes.split():
        save_image(tmp_path, name, counting(), at=None)
    for name in labels.split():
        data = save_image(tmp_path, name, None, counting()[..., 0], at=None)
    assert pairs(*data.values()) == {cube: file and f"{file}.npy" for cube, file in expected.items()}


def test_places_overrule_names_and_pair_shapes_too(tmp_path):
    for number in range(3):
        save_image(tmp_path, f"tile{number}", counting(), at=(0, 7 * number))
        data = save_image(tmp_path, f"truth{(number + 1) % 3}", None, counting()[..., 0], at=(0, 7 * number))
    assert pairs(*data.values()) == {"tile0": "truth1.tif", "tile1": "truth2.tif", "tile2": "truth0.tif"}
    (shapes := tmp_path / "shapes").mkdir()
    save_shapes(shapes / "east.shp", [box(1, 15, 3, 17)], crop=["rye"])
    assert pairs(data["cube"], shapes) == {"tile0": None, "tile1": None, "tile2": "east.shp"}


def test_patterns_keys_and_a_folder_for_each_image(tmp_path):
    for name in ("north", "south"):
        (tmp_path / name).mkdir()
        save_mat(tmp_path / name / "data.mat", x=counting(), y=counting()[..., 0] % 3)
        save_npy(tmp_path / f"{name}.npy", counting())
        save_npy(tmp_path / f"{name}_gt.npy", counting()[..., 0] % 3)
    assert pairs(tmp_path / "*.npy", tmp_path / "*_gt.npy") == {"north": "north_gt.npy", "south": "south_gt.npy"}
    scene = load_sources([Source(cube=f"{tmp_path}/*/data.mat:x", labels=f"{tmp_path}/*/data.mat:y")])
    assert [part.name for part in scene.images] == ["north-data", "south-data"]


def test_files_that_do_not_pair_are_named(tmp_path):
    for name in "ab":
        data = save_image(tmp_path, name, counting(), at=None)
    save_image(tmp_path, "z", None, counting()[..., 0] % 3, at=None)
    with pytest.raises(UserError, match=r"such as z\.npy, has the name or the place of a cube"):
        images_of(Source(**data))
    save_image(tmp_path, "a", None, counting()[..., 0] % 3, at=None)
    assert "z.npy, so those labels are left out" in load_sources([Source(**data)]).notes[0]
    with pytest.raises(UserError, match=r"No LiDAR .* of b\.npy"):
        images_of(Source(cube=data["cube"], lidar=data["labels"]))


@pytest.mark.parametrize("painted", [False, True])
def test_a_tile_may_hold_one_class_or_none_and_the_folder_decides_what_is_unlabelled(tmp_path, painted):
    ids = np.full((3, 12, 12), 3, np.uint8)
    ids[0, 2:5, 2:5], ids[0, 7:9, 7:9], ids[1, 2:6, 2:6] = 1, 2, 2
    for number, own in enumerate(ids):
        data = save_image(tmp_path, f"t{number}", noise((12, 12), seed=number)[0], at=None)
        palette = [[0] * 3, [0, 0, 255], [255, 0, 0], [255] * 3] if painted else [0, 1, 2, 255]
        Image.fromarray(np.array(palette, np.uint8)[own]).save(tmp_path / "labels" / f"t{number}.png")
    scenes = load_images(images_of(Source(**data, classes=["pond", "roof"])))
    assert_array_equal([scene.labels.ids for scene in scenes], ids % 3)


def test_a_file_of_shapes_for_each_tile_may_be_empty(tmp_path):
    for number, classes in enumerate([["rye", "oat"], ["rye"], []]):
        data = save_image(tmp_path, f"t{number}", counting(), at=(100 * number, 0))
        shapes = [box(100 * number + 2 * k, 0, 100 * number + 2 * k + 1, 2) for k in range(len(classes))]
        save_geojson(tmp_path / "labels" / f"t{number}.geojson", shapes, classes)
    labels = load_sources([Source(**data)]).labels
    assert sorted(labels.names[number] for number in labels.ids[labels.ids > 0]) == ["oat"] * 2 + ["rye"] * 4


def test_tiles_share_one_file_of_shapes_one_label_raster_and_one_lidar(tmp_path):
    cube, labels = noise((24, 36))
    tiles = save_tiles(tmp_path, cube, labels, 12)["cube"]
    wider = {"transform": GRID @ Affine.translation(-5, -5)}
    raster = save_raster(tmp_path / "labels.tif", np.pad(labels, 5), **wider)
    lidar = save_raster(tmp_path / "dsm.tif", np.pad(cube[..., 0], 5), **wider)
    scene = load_sources([Source(cube=tiles, labels=str(raster), lidar=str(lidar))])
    assert_array_equal(scene.labels.ids, labels)
    assert_array_equal(scene.lidar[..., 0], cube[..., 0])

    shapes = str(save_shapes(tmp_path / "a.gpkg", [box(8, 8, 16, 30), box(0, 0, 3, 3)], crop=["rye", "oat"]))
    whole = load_sources([Source(cube=str(save_raster(tmp_path / "whole.tif", cube)), labels=shapes)]).labels
    cut = load_sources([Source(cube=tiles, labels=shapes)]).labels
    assert_array_equal(cut.ids, whole.ids)
    assert (cut.names, len(np.unique(cut.polygons))) == (whole.names, 3)


def test_cubes_and_their_labels_may_share_a_folder(tmp_path, cli):
    for name in "ab":
        save_raster(tmp_path / f"{name}.tif", counting(), crs=None, transform=None)
        save_raster(tmp_path / f"{name}_mask.tif", counting()[..., 0], crs=None, transform=None)
    for labels in (tmp_path, tmp_path / "*_mask.tif"):
        assert pairs(tmp_path, labels) == {"a": "a_mask.tif", "b": "b_mask.tif"}
    assert "has 2 cube(s)" in cli("inspect", tmp_path / "?.tif").out


def test_a_table_of_rows_and_columns_says_which_image_they_are_of(tmp_path):
    for name, rows in (("01", 6), ("02", 9), ("03", 6)):
        data = save_image(tmp_path, name, counting((rows, 7, 5)), at=None)
    (table := tmp_path / "points.csv").write_text("image,row,column,class\n01,1,2,rye\n02,8,3,oat\n02,0,0,rye\n")
    one, two, three = load_images(images_of(Source(cube=data["cube"], labels=str(table))))
    assert (np.count_nonzero(one.labels.ids), two.labels.names[two.labels.ids[8, 3]], three.labels) == (1, "oat", None)
    assert one.labels.ids[1, 2] == two.labels.ids[0, 0]
    table.write_text(table.read_text() + "04,1,1,rye\n")
    with pytest.raises(UserError, match="has 4, which is not among the scenes"):
        load_sources([Source(cube=data["cube"], labels=str(table))])
