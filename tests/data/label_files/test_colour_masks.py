import numpy as np
import pytest
from PIL import Image

from hsitune.data.labels import class_sizes
from hsitune.data.source import Source, load_sources
from hsitune.errors import UserError
from tests.formats import counting, save_npy
from tests.labelled import NAMES, SIZE, check, painted

COLOURS = [(0, 0, 255), (0, 128, 0), (255, 0, 0)]
CODES = ["#0000ff", "#008000", "#ff0000"]


@pytest.fixture
def source(tmp_path):
    cube = str(save_npy(tmp_path / "cube.npy", counting((*SIZE, 5))))

    def saved(picture, name="mask.png", **keys):
        Image.fromarray(picture.astype("u1")).save(tmp_path / name)
        return Source(cube=cube, labels=str(tmp_path / name), **keys)

    return saved


@pytest.mark.parametrize("around", [(0, 0, 0), (255, 255, 255), (0, 0, 0, 255), (255, 255, 255, 0)])
def test_each_colour_is_a_class(source, around):
    picture = painted(*((*rgb, 255)[: len(around)] for rgb in COLOURS), around)
    labels = load_sources([source(picture)]).labels
    check(labels, CODES)
    assert list(labels.colours.values()) == COLOURS
    check(load_sources([source(picture, classes=NAMES)]).labels)


def test_greys_are_ids(source):
    for picture in np.dstack([painted()] * 3), painted((1, 255), (2, 255), (3, 255), (7, 0)):
        check(load_sources([source(picture)]).labels, [])


def test_black_on_white_is_a_class(source):
    labels = load_sources([source(painted((0, 0, 0), *COLOURS[:2], (255, 255, 255)))]).labels
    assert (class_sizes(labels.ids), labels.names[0]) == ({0: 6, 1: 16, 2: 15}, "#000000")


def test_a_colour_has_one_id_in_every_scene(source):
    black = (0, 0, 0)
    first = source(painted(*COLOURS, black), classes=NAMES)
    labels = load_sources([first, source(painted(black, black, COLOURS[2], black), "b.png", classes=NAMES)]).labels
    assert (class_sizes(labels.ids), labels.names[3]) == ({1: 6, 2: 16, 3: 30}, "water")


def test_unclear_pictures_are_refused(source):
    soft = painted(*COLOURS, (0, 0, 0))
    soft[4, 2:6] = 0, 64, 0
    for picture in source(soft), source(painted(*COLOURS, (0, 0, 0)), "mask.jpg"):
        with pytest.raises(UserError, match="blend into each other"):
            load_sources([picture])
    purple = painted(*COLOURS, (68, 1, 84))
    with pytest.raises(UserError, match=r"#440154 lies all around.*\[3\]"):
        load_sources([source(purple)])
    assert list(load_sources([source(purple, unlabelled=[3])]).labels.names.values()) == CODES
