from dataclasses import fields, replace

import numpy as np
import pytest
from rasterio import Affine
from rasterio.crs import CRS

from hsitune.report.html.frame import map_frame
from hsitune.study.preview import Preview

BARE = Preview(**{each.name: None for each in fields(Preview)} | {"images": []})
UTM = Affine(10, 0, 498_000, 0, -10, 5_800_000)  # on its central meridian, where the grid's north is true


def framed(code=None, transform=None, size=(300, 400), stride=1):
    grid = code and {"crs": CRS.from_epsg(code).to_wkt(), "transform": transform[:6]}
    preview = replace(BARE, shape=[*size, 5], grid=grid, hectares=code and 0.01)
    return map_frame(preview, (-(-size[0] // stride), -(-size[1] // stride)), stride)


def number(text):
    return float(text.split()[0].replace(",", "").rstrip("°"))


def metres_across(frame):
    share, text = frame.scale
    return number(text) * (1000 if text.endswith("km") else 1) / share


@pytest.mark.parametrize("turn", [0, 30, 90, 200])
def test_ticks_scale_and_north_are_right_however_the_grid_is_turned(turn):
    transform = UTM @ Affine.rotation(turn)
    frame, x = framed(32633, transform, stride=2), int(turn == 90)
    assert frame.across and frame.down
    for place, text in frame.across:
        assert (transform @ (400 * place, 300))[x] == pytest.approx(number(text))
    for place, text in frame.down:
        assert (transform @ (0, 300 * place))[1 - x] == pytest.approx(number(text))
    assert frame.axes.startswith(f"The lower edge shows {'northings' if x else 'eastings'}")
    assert metres_across(frame) == pytest.approx(4000, rel=1e-3)
    assert (frame.north + turn + 180) % 360 == pytest.approx(180, abs=0.2)
    assert bool(frame.graticule) == bool(turn)


def test_a_grid_in_degrees_is_drawn_true_to_the_ground():
    frame = framed(4326, Affine(1e-4, 0, 10, 0, -1e-4, 60.015))
    assert metres_across(frame) == pytest.approx(0.04 * 55_800, rel=1e-3)  # a degree of longitude at 60° north
    assert frame.aspect == pytest.approx(400 * 55_800 / (300 * 111_412), rel=1e-3)
    assert [number(text) for _, text in frame.across] == pytest.approx([10 + 0.04 * at for at, _ in frame.across])
    assert frame.down[0][1].endswith("°")


def test_the_scale_bar_is_of_the_ground_and_not_of_the_projection():
    frame = framed(3857, Affine(10, 0, 0, 0, -10, 8_401_238))  # Mercator doubles lengths at 60°
    assert metres_across(frame) == pytest.approx(2000, rel=0.005)


@pytest.mark.parametrize("size", [(300, 400), (1, 1), (3, 9000), (9000, 3)])
def test_with_no_georeference_the_ticks_are_rows_and_columns(size):
    frame = framed(size=size)
    assert frame.north is None
    assert "pixel" in frame.scale[1]
    for ticks, length in ((frame.down, size[0]), (frame.across, size[1])):
        places, texts = zip(*ticks, strict=True)
        assert np.multiply(places, length) == pytest.approx(list(map(number, texts)))
