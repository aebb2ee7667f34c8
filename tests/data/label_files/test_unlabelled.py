import numpy as np
import pytest
from PIL import Image

from hsitune.data.labels import class_sizes
from hsitune.data.source import Source, load_sources, load_with_masks
from hsitune.errors import UserError
from tests.formats import box, counting, save_envi, save_geojson, save_npy, save_raster, save_shapes

SIZE = (12, 16)
SHAPES = [box(1, 1, 3, 4), box(5, 2, 9, 6), box(8, 10, 11, 15)]
NAMES = ["grass", "soil", "water"]
FROM_ZERO = {0: ("grass", 6), 1: ("soil", 16), 2: ("water", 15)}


def painted(first, second, third, around):
    ids = np.full(SIZE, around)
    ids[1:3, 1:4], ids[5:9, 2:6], ids[8:11, 10:15] = first, second, third
    return ids


@pytest.fixture
def cube(tmp_path):
    return str(save_raster(tmp_path / "cube.tif", counting((*SIZE, 5))))


@pytest.fixture
def read(cube, tmp_path):
    def classes(file, nodata=None, **keys):
        if isinstance(file, np.ndarray):
            file = save_raster(tmp_path / "labels.tif", file.astype("i4"), nodata=nodata)
        labels = load_sources([Source(cube=cube, labels=str(file), **keys)]).labels
        return {id_: (labels.names.get(id_), size) for id_, size in class_sizes(labels.ids).items()}

    return classes


@pytest.mark.parametrize("classes", [NAMES, dict(enumerate(NAMES))])
@pytest.mark.parametrize(("around", "nodata"), [(255, 255), (255, None), (65535, None), (-1, None), (9, 9)])
def test_naming_zero_makes_it_a_class(read, classes, around, nodata):
    assert read(painted(0, 1, 2, around), nodata, classes=classes) == FROM_ZERO


def test_a_list_of_names_on_labels_that_cover_the_scene(read):
    assert read(painted(0, 1, 2, 0), classes=NAMES) == FROM_ZERO | {0: ("grass", 161)}
    assert read(painted(0, 5, 9, 5), classes=NAMES) == {0: ("grass", 6), 5: ("soil", 171), 9: ("water", 15)}
    for around in 0, 255:
        assert read(painted(1, 2, 3, around), classes=NAMES) == {id_ + 1: row for id_, row in FROM_ZERO.items()}
    assert read(painted(1, 2, 255, 0), classes=NAMES) == {1: ("grass", 6), 2: ("soil", 16), 255: ("water", 15)}
    for classes in ["Background", "a", "b"], {0: "unlabelled", 1: "a", 2: "b"}:
        assert read(painted(0, 1, 2, 0), classes=classes) == {1: ("a", 16), 2: ("b", 15)}


def test_a_list_of_names_is_read_once_for_all_files(cube, tmp_path):
    files = [str(save_npy(tmp_path / f"{n}.npy", painted(*ids, 0))) for n, ids in enumerate([(1, 2, 0), (0, 0, 3)])]
    expected = {1: "grass", 2: "soil", 3: "water"}
    assert load_sources([Source(cube=cube, labels=file, classes=NAMES) for file in files]).labels.names == expected
    _, train, _ = load_with_masks([Source(cube=cube, classes=NAMES)], *files)
    assert (train.names, class_sizes(train.ids)) == (expected, {1: 6, 2: 16})


def test_the_file_can_make_zero_a_class(read, tmp_path):
    assert list(read(painted(0, 1, 2, 255), 255)) == [0, 1, 2]
    shapes = save_shapes(tmp_path / "a.shp", SHAPES, **{"class": [0, 1, 2], "name": NAMES})
    assert read(shapes) == FROM_ZERO
    ids = painted(0, 1, 2, 255).astype("u1")[..., None]
    assert read(save_envi(tmp_path / "b.img", ids, extra="class names = {grass, soil, water}")) == FROM_ZERO
    named = save_geojson(tmp_path / "a.geojson", SHAPES, NAMES)
    assert read(named, classes=dict(enumerate(NAMES))) == FROM_ZERO


def test_zero_stays_unlabelled_where_it_is_the_background(read, tmp_path):
    clipped = painted(1, 2, 3, 0)
    clipped[:, -1] = 255
    assert list(read(clipped, 255)) == [1, 2, 3]
    assert list(read(painted(1, 2, 255, 0))) == [1, 2, 255]
    assert list(read(save_shapes(tmp_path / "a.shp", SHAPES, kind=[0, 1, 2]))) == [1, 2]
    legend = "class names = {Luokittelematon, a, b}\nclass lookup = {0,0,0, 1,1,1, 2,2,2}"
    assert list(read(save_envi(tmp_path / "b.img", painted(1, 2, 1, 0).astype("u1")[..., None], extra=legend))) == [
        1,
        2,
    ]


@pytest.mark.parametrize("ids", [(1, 2, 3, 255), (0, 1, 2, 255), (1, 2, 3, 65535), (70, 90, 90, 255), (0, 1, 2, -1)])
def test_conflicting_signs_stop_with_the_cause(read, ids):
    with pytest.raises(UserError, match=r"(255|65535|negative ids).*data\.unlabelled"):
        read(painted(*ids))
    assert list(read(painted(*ids), unlabelled=[ids[3]])) == sorted(set(ids[:3]))


def test_unlabelled_overrides(read):
    assert list(read(painted(0, 1, 2, 255), 255, unlabelled=[])) == [0, 1, 2]
    assert list(read(painted(0, 1, 2, 255), 255, unlabelled=[0], classes=dict(enumerate(NAMES)))) == [1, 2]
    assert list(read(painted(1, 2, 3, 0), 0, unlabelled=[3])) == [0, 1, 2]
    assert list(read(painted(255, 255, 255, 0), unlabelled=[])) == [0, 255]


def test_outlines_of_255_around_the_classes(read, cube, tmp_path):
    ids = painted(1, 2, 3, 0)
    ids[4, 1:7] = 255
    assert read(ids, classes=["background", *NAMES]) == {id_ + 1: row for id_, row in FROM_ZERO.items()}
    assert "255 is a class" in load_sources([Source(cube=cube, labels=str(tmp_path / "labels.tif"))]).notes[0]


@pytest.mark.parametrize("paper", [0, 255])
def test_a_palette_whose_background_is_not_first(read, tmp_path, paper):
    picture = Image.fromarray(painted(0, 1, 2, 3).astype("u1"))
    picture.putpalette([255, 0, 0, 0, 255, 0, 0, 0, 255, paper, paper, paper])
    picture.save(path := tmp_path / "a.png")
    assert list(read(path)) == [0, 1, 2]
    assert read(path, classes=NAMES) == FROM_ZERO
    assert read(path, classes=[*NAMES, "snow"])[3] == ("snow", 155)
