import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hsitune.data import lazy
from hsitune.data.source import Source, load_sources
from hsitune.data.survey import survey
from hsitune.errors import UserError
from tests.formats import box, counting, save_envi, save_geojson, save_npy, save_raster

CENTRES = "wavelength = {400, 500, 600, 700, 800}\n"


@pytest.mark.parametrize("limit", [100, lazy.IN_MEMORY_BYTES])
def test_scenes_are_read_on_common_terms(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", limit)
    upper, lower = counting((6, 7, 5)), counting((4, 9, 5), "f4") / 10_000
    upper[0, 0], lower[1, 1], lower[..., 4] = -99, -1, -1
    extra = CENTRES + "bbl = {0, 1, 1, 1, 1}\ndata ignore value = -99\nreflectance scale factor = 10000\n"
    extra += "map info = {UTM, 1, 1, 400000, 5800000, 10, 10, 33, North, WGS-84}"
    sources = [
        Source(
            cube=str(save_envi(tmp_path / "a.img", upper, extra=extra)),
            labels=str(save_geojson(tmp_path / "a.geojson", [box(1, 1, 2, 2), box(3, 3, 4, 4)], ["bog", "water"])),
            lidar=str(save_npy(tmp_path / "a.npy", np.ones((6, 7)))),
        ),
        Source(
            cube=str(save_raster(tmp_path / "b.tif", lower, nodata=-1)),
            labels=str(save_geojson(tmp_path / "b.geojson", [box(0, 8, 1, 9)], ["Water"])),
            lidar=str(save_npy(tmp_path / "b.npy", np.full((4, 9), 2))),
        ),
    ]
    scene = load_sources(sources)
    a, b = ((part.rows, part.columns) for part in scene.images)
    assert (scene.scale, scene.bad_bands, scene.wavelengths[0]) == (1e-4, (0, 4), 400)
    assert_allclose(scene.measured(*a), np.where(upper < 0, np.nan, upper), rtol=1e-6)
    assert_allclose(scene.measured(*b), np.where(lower < 0, np.nan, lower * 10_000), rtol=1e-6)
    assert_array_equal(scene.cube[4:9, 6:20], np.asarray(scene.cube)[4:9, 6:])
    assert (scene.pixels, survey(scene).valid.sum()) == (42 + 36, 41 + 35)
    labelled = np.nonzero(scene.labels.ids)
    assert_array_equal(labelled, [[1, 3, b[0].start], [1, 3, 8]])
    assert scene.labels.ids[labelled].tolist() == [1, 2, 2]
    assert len(set(scene.labels.polygons[labelled])) == 3
    assert scene.lidar[labelled].ravel().tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("cube", "extra", "names", "message"),
    [
        (counting((6, 7, 4)), "", "a, b", "Scene two has 4 bands, and scene one has 5"),
        (counting(), CENTRES.replace("600", "660"), "a, b", "660 nm in scene two"),
        (counting(dtype="f4") / 10_000, "", "a, b", "same units"),
        (counting(), "", "b, a", "Class 1 is 'a' in one label file and 'b' in another"),
    ],
)
def test_scenes_that_do_not_belong_together(tmp_path, cube, extra, names, message):
    def source(stem, cube, extra, names):
        labels = save_envi(tmp_path / f"{stem}-gt.img", counting((6, 7, 1)) % 3, extra=f"class names = {{-, {names}}}")
        return Source(cube=str(save_envi(tmp_path / f"{stem}.img", cube, extra=extra)), labels=str(labels))

    with pytest.raises(UserError, match=message):
        load_sources([source("one", counting(), CENTRES, "a, b"), source("two", cube, extra, names)])
