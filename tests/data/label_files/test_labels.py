import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.warp import transform_geom

from hsitune.data.label_files.reading import find_class_field, read_labels
from hsitune.data.readers import read_lidar, read_scene
from hsitune.data.source import Source, load_sources, load_with_masks
from hsitune.errors import UserError
from tests.formats import (
    UTM,
    box,
    counting,
    place,
    save_envi,
    save_geojson,
    save_npy,
    save_raster,
    save_roi,
    save_shapes,
)

SIZE = (12, 16)
SHAPES = [box(0, 0, 3, 4), box(5, 2, 9, 6), box(8, 10, 12, 16)]


def painted(first, second, third):
    ids = np.zeros(SIZE, np.int32)
    ids[:3, :4], ids[5:9, 2:6], ids[8:, 10:] = first, second, third
    return ids


@pytest.fixture
def cube(tmp_path):
    return str(save_raster(tmp_path / "cube.tif", counting((*SIZE, 5))))


@pytest.fixture
def scene(cube):
    return read_scene(cube)


@pytest.mark.parametrize(("dtype", "blank"), [("u2", 0), ("i2", -1), ("f4", np.nan), ("f8", -9999), ("u2", 65535)])
def test_unlabelled_is_zero_and_ids_are_kept(tmp_path, scene, dtype, blank):
    ids = painted(2, 40, 300)
    path = save_raster(
        tmp_path / "a.tif", np.where(ids, ids, blank).astype(dtype), nodata=65535 if dtype == "u2" else None
    )
    assert_array_equal(read_labels(path, scene).ids, ids, strict=True)


def test_class_names_and_colours_come_from_the_file(tmp_path, cube, scene):
    ids = painted(1, 3, 1).astype("u1")
    extra = "class names = {Unclassified, Forêt, unused,\n open water}\nclass lookup = {0,0,0, 9,8,7, 1,1,1, 0,0,255}"
    envi = save_envi(tmp_path / "a.img", ids[..., None], extra=extra)
    palette = {1: (9, 8, 7), 3: (0, 0, 255)}
    tiff = save_raster(tmp_path / "b.tif", ids, edit=lambda file: file.write_colormap(1, palette))
    categories = "".join(f"<Category>{name}</Category>" for name in ("", "Forêt", "", "open water"))
    (tmp_path / "b.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{categories}</CategoryNames></PAMRasterBand></PAMDataset>',
        encoding="utf-8",
    )
    styled = save_raster(tmp_path / "c.tif", ids)
    (tmp_path / "c.qml").write_text(
        '<qgis><paletteEntry value="1" color="#090807" label="Forêt"/>'
        '<paletteEntry value="3" color="#0000ff" label="open water"/></qgis>',
        encoding="utf-8",
    )
    for path in envi, tiff, styled:
        labels = read_labels(path, scene)
        assert (labels.names, labels.colours) == ({1: "Forêt", 3: "open water"}, palette)

    def named(classes):
        return load_sources([Source(cube=cube, labels=str(envi), classes=classes)]).labels.names

    assert named({3: "lake"}) == {1: "Forêt", 3: "lake"}
    assert named(["a", "b"]) == {1: "a", 3: "b"}
    assert named(["a", "b", "c"])[3] == "c"
    with pytest.raises(UserError, match="1 names, and the labels have 2 classes"):
        named(["a"])


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (counting(SIZE) / 7, "heights"),
        (counting(SIZE) / 300, "abundances"),
        (counting((*SIZE, 3)), "3 bands"),
        (np.indices(SIZE).sum(0) + 1, "shade into each other"),
        (118 + counting(SIZE) % 7, "shade into each other"),
        (painted(4, 4, 4), "only one class"),
        (painted(0, 0, 0), "no labelled pixel"),
    ],
)
def test_what_is_not_labels_is_refused(tmp_path, cube, values, reason):
    with pytest.raises(UserError, match=reason):
        load_sources([Source(cube=cube, labels=str(save_npy(tmp_path / "a.npy", values)))])


def test_the_lidar_itself_is_not_labels(tmp_path, cube):
    path = str(save_npy(tmp_path / "a.npy", painted(3, 8, 9)))
    with pytest.raises(UserError, match="same values"):
        load_sources([Source(cube=cube, labels=path, lidar=path)])


def test_many_classes_in_patches_are_labels(tmp_path):
    scene = read_scene(save_npy(tmp_path / "cube.npy", counting((64, 64, 2))))
    ids = np.kron(np.arange(1, 257).reshape(16, 16), np.ones((4, 4), int))
    assert_array_equal(read_labels(save_npy(tmp_path / "a.npy", ids), scene).ids, ids)
    ids[0, 0] = 999
    with pytest.raises(UserError, match="limit is 256 classes"):
        read_labels(save_npy(tmp_path / "a.npy", ids), scene)


@pytest.mark.parametrize("read", [read_labels, read_lidar])
@pytest.mark.parametrize(
    ("grid", "shown"),
    [({"transform": Affine(10, 0, 400_010, 0, -10, 5_800_000)}, "400010"), ({"crs": "EPSG:32632"}, "EPSG:32632")],
)
def test_another_grid_is_refused_with_both_grids(tmp_path, scene, read, grid, shown):
    with pytest.raises(UserError, match=rf"{shown}.*400000, 5800000\) in {UTM}.*resample: true \(--resample\)"):
        read(save_raster(tmp_path / "a.tif", painted(1, 2, 3), **grid), scene)


@pytest.mark.parametrize("read", [read_labels, read_lidar])
def test_what_cannot_be_resampled(tmp_path, scene, read):
    with pytest.raises(UserError, match=r"12 × 15 pixels.*12 × 16 pixels.*only if both are georeferenced"):
        read(save_npy(tmp_path / "a.npy", painted(1, 2, 3)[:, 1:]), scene, resample=True)
    with pytest.raises(UserError, match="one place"):
        read(save_raster(tmp_path / "a.tif", painted(1, 2, 3), crs="EPSG:32632"), scene, resample=True)


def test_resampling(tmp_path, cube):
    finer = np.kron(painted(2, 5, 40), np.ones((2, 2), "u1"))[:, 4:]
    grid = Affine(5, 0, 400_020, 0, -5, 5_800_000)
    labels = save_raster(tmp_path / "labels.tif", finer, transform=grid)
    lidar = save_raster(tmp_path / "dsm.tif", (finer + np.indices(finer.shape)[1] % 2).astype("f4"), transform=grid)
    scene = load_sources([Source(cube=cube, labels=str(labels), lidar=str(lidar), resample=True)])
    assert_array_equal(scene.labels.ids[:, 2:], painted(2, 5, 40)[:, 2:])
    assert_allclose(scene.lidar[:, 2:, 0], painted(2, 5, 40)[:, 2:] + 0.5)
    assert not scene.labels.ids[:, :2].any() and np.isnan(scene.lidar[:, :2]).all()


@pytest.mark.parametrize("channels", [(), (1,), (2,)])
def test_lidar_has_channels_last_and_its_own_no_data(tmp_path, scene, channels):
    heights = counting((*SIZE, *channels))
    heights[0, 0] = -5
    expected = np.where(heights == -5, np.nan, heights).astype("f4").reshape(*SIZE, -1)
    assert_array_equal(read_lidar(save_raster(tmp_path / "a.tif", heights, nodata=-5), scene), expected, strict=True)
    heights[0, 0] = -9999
    for stored in heights, np.atleast_3d(heights).transpose(2, 0, 1):
        assert_array_equal(read_lidar(save_npy(tmp_path / "a.npy", stored), scene), expected)


@pytest.mark.parametrize("name", ["Parcelles d'été 1.0.gpkg", "Parcelles d'été 1.0.shp", "Parcelles.GeoJSON"])
def test_polygons_are_reprojected_to_the_cube(tmp_path, scene, name):
    degrees = [shapely.geometry.shape(transform_geom(UTM, "EPSG:4326", shape)) for shape in SHAPES]
    fields = {"id": [1, 2, 3], "code": [40, 5, 40], "crop_name": ["Blé", "Maïs", "Blé"], "area": [0.5, 1.5, 2.5]}
    path = save_shapes(tmp_path / name, degrees, "EPSG:4326", **fields)
    by_id, by_name = (read_labels(path, scene, class_field=field) for field in ("CODE", "crop_name"))
    assert_array_equal(by_id.ids, painted(40, 5, 40))
    assert_array_equal(by_id.polygons, painted(1, 2, 3))
    assert by_id.names == {40: "Blé", 5: "Maïs"}
    assert_array_equal(by_name.ids, painted(1, 2, 1))
    assert by_name.names == {1: "Blé", 2: "Maïs"}
    with pytest.raises(UserError, match="Did you mean code"):
        read_labels(path, scene, class_field="cod")
    with pytest.raises(UserError, match=r"0\.5, which is no class id"):
        read_labels(path, scene, class_field="area")


def test_the_class_field_is_found_only_when_it_is_clear(tmp_path, scene):
    def found(**fields):
        return find_class_field(save_shapes(tmp_path / f"{'-'.join(fields)}.gpkg", SHAPES, **fields))

    assert found(id=[1, 2, 3], kind=["a", "b", "a"], size=[0.5, 1, 2]) == "kind"
    assert found(class_id=[4, 7, 4], class_name=["a", "b", "a"]) == "class_id"
    assert found(owner=["x", "x", "y"], kind=["a", "b", "a"]) is None
    with pytest.raises(UserError, match=r"class_field.*owner \(2 values\), kind \(2 values\)"):
        read_labels(tmp_path / "owner-kind.gpkg", scene)


def test_untidy_shapes(tmp_path, scene):
    shapes = [shapely.MultiPolygon(SHAPES[::2]), SHAPES[1], box(5, 2, 6, 3), shapely.Point(place(0.1, 8.9))]
    shapes += [box(50, 50, 60, 60), box(0, 12, 2, 14), None]
    labels = read_labels(
        save_geojson(tmp_path / "a.geojson", shapes, ["Tree", "water", "tree ", "Water", "tree", None, "tree"]), scene
    )
    expected = painted(1, 2, 1)
    expected[5, 2], expected[0, 8] = 0, 2
    assert_array_equal(labels.ids, expected)
    assert labels.polygons[0, 0] != labels.polygons[11, 15]
    for words in (
        "1 pixels lie in shapes of two classes",
        "1 of 6 shapes add no pixel",
        "2 feature(s) have no class or no geometry",
    ):
        assert words in " ".join(labels.notes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Polygon"', '"Polygon."', "Feature 1 .* cannot be read"),
        ("400060.0", '"400060.0"', "Feature 2 .* cannot be read"),
        ("400060.0", "null", "Feature 2 .* cannot be read"),
        ('"bog"', '"bog",', r"line \d+ column"),
    ],
)
@pytest.mark.filterwarnings("ignore:Unsupported geometry")
def test_a_mistyped_feature_is_not_skipped(tmp_path, scene, old, new, message):
    path = save_geojson(tmp_path / "a.geojson", SHAPES, ["bog", "fen", "moor"])
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
    with pytest.raises(UserError, match=message):
        read_labels(path, scene)


def test_shapes_that_cannot_be_placed(tmp_path, scene):
    elsewhere = save_shapes(tmp_path / "a.gpkg", SHAPES, "EPSG:32632", kind=[1, 2, 1])
    with pytest.raises(UserError, match="Check the CRS"):
        read_labels(elsewhere, scene)
    with pytest.raises(UserError, match="cube has no georeference"):
        read_labels(elsewhere, read_scene(save_npy(tmp_path / "a.npy", counting())))
    save_shapes(elsewhere, SHAPES, layer="second", kind=[1, 2, 1])
    with pytest.raises(UserError, match="a, second"):
        read_labels(elsewhere, scene)
    assert_array_equal(read_labels(f"{elsewhere}:second", scene).ids, painted(1, 2, 1))


def test_roi_text(tmp_path, scene):
    regions = [("Forêt: old", [(0, 15), (11, 0)]), ("empty", []), ("road", [(2, 3)]), ("Forêt: old", [(4, 4)])]
    path = save_roi(tmp_path / "a.txt", SIZE, regions)
    labels = read_labels(path, scene)
    assert [labels.ids[point] for point in [(0, 15), (11, 0), (2, 3), (4, 4)]] == [1, 1, 3, 1]
    assert np.count_nonzero(labels.ids) == 4
    assert (labels.names[1], labels.names[3], labels.colours[3]) == ("Forêt: old", "road", (0, 205, 9))
    path.write_bytes(b"\n".join(path.read_bytes().split(b"\n")[:-2]))
    with pytest.raises(UserError, match="3 points, and its headers count 4"):
        read_labels(path, scene)
    with pytest.raises(UserError, match=r"drawn on 16 × 12.*12 × 16"):
        read_labels(save_roi(path, SIZE[::-1], regions), scene)
    with pytest.raises(UserError, match="line 9: the point lies outside"):
        read_labels(save_roi(path, SIZE, [("a", [(-1, 0)])]), scene)


def test_names_take_their_ids_from_data_classes(tmp_path, cube):
    path = save_geojson(tmp_path / "a.geojson", SHAPES, ["water", "bog", "Tree"])
    labels = load_sources([Source(cube=cube, labels=str(path), classes={7: "tree", 9: "road", 30: "water"})]).labels
    assert_array_equal(labels.ids, painted(30, 31, 7))
    assert labels.names[31] == "bog"


def test_masks_agree_on_their_classes(tmp_path, cube):
    train = str(save_geojson(tmp_path / "train.geojson", SHAPES[:2], ["water", "bog"]))
    test = str(save_geojson(tmp_path / "test.geojson", SHAPES[2:], ["water"]))
    ignored = str(save_npy(tmp_path / "labels.npy", painted(7, 8, 9)))
    scene, first, second = load_with_masks([Source(cube=cube, labels=ignored)], train, test)
    assert scene.labels is None
    assert_array_equal(first.ids + second.ids, painted(2, 1, 2))
    assert first.names == second.names == {1: "bog", 2: "water"}

    train, test = (
        str(save_npy(tmp_path / f"{n}.npy", ids)) for n, ids in enumerate([painted(5, 9, 0), painted(0, 0, 9)])
    )
    assert load_with_masks([Source(cube=cube, classes=["a", "b"])], train, test)[2].names == {5: "a", 9: "b"}
