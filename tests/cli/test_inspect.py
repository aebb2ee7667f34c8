import numpy as np

from tests.formats import box, counting, save_envi, save_mat, save_raster, save_roi, save_shapes


def test_each_kind_of_file_is_described(tmp_path, cli):
    def inspect(path, words):
        assert words in cli("inspect", path).out
        return cli("inspect", path, "--json").json

    cube = counting(dtype="f4")
    cube[0], cube[..., 3] = np.nan, np.nan
    header = save_envi(tmp_path / "a.img", cube, extra="wavelength = {.4, .5, .6, .7, .8}\ndata ignore value = NaN")
    facts = inspect(header, "400 to 800 nm")
    assert (facts["kind"], facts["shape"], facts["empty_bands"], facts["nodata"]) == ("cube", [6, 7, 5], [3], "nan")
    assert facts["nodata_share"] == 1 / 6

    facts = inspect(save_raster(tmp_path / "b.tif", np.eye(4, dtype="u1") * 40), "EPSG:32633")
    assert facts["classes"] == [{"id": 40, "name": None, "colour": None, "pixels": 4}]
    assert inspect(save_raster(tmp_path / "c.tif", np.eye(4) * 2.5), "0 to 2.5")["kind"] == "raster"

    shapes = save_shapes(tmp_path / "a.gpkg", [box(0, 0, 1, 1)] * 3, kind=["bog", "bog", "fen"])
    assert inspect(shapes, "3 Polygon")["class_field"] == "kind"
    assert inspect(save_roi(tmp_path / "a.txt", (4, 5), [("bog", [(0, 0)])]), "bog")["shape"] == [4, 5]

    both = save_mat(tmp_path / "a.mat", one=counting(), two=counting((2, 3, 4)))
    assert [variable["name"] for variable in inspect(both, "two: 2 × 3 × 4 int16")["variables"]] == ["one", "two"]
    assert inspect(f"{both}:two", "cube")["shape"] == [2, 3, 4]


def test_a_file_of_no_known_kind(tmp_path, cli):
    (tmp_path / "notes.txt").write_text("Flown on a clear day.")
    outcome = cli("inspect", tmp_path / "notes.txt")
    assert outcome.code == 2 and "no format that hsitune reads" in outcome.err
