import json

import numpy as np
import pytest
import rasterio
from PIL import Image

from hsitune.data.colours import class_colours
from hsitune.data.fingerprints import telling_fingerprints
from hsitune.data.label_files.reading import read_labels
from hsitune.data.readers import read_scene
from hsitune.data.scene import Georeference, Scene
from hsitune.mapping.maps import pixel_hectares
from hsitune.pipeline import model as models
from hsitune.spec.plan import make_plan
from tests.fitted import fit_model
from tests.scenes import generate, write_scene

IDS = (2, 5, 40, 300)
NAMES = {2: "forêt, <old>", 5: "$x^$ [red]", 40: "_water"}
GRID = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 360_000, 0, -30, 5_800_000)}
PARAMS = {"reduce": "pca", "reduce.n_bands": 4, "filter": "gaussian", "filter.sigma": 1.0, "model": "logistic"}


def save_raster(path, values, driver="GTiff", **options):
    values = np.atleast_3d(values)
    with rasterio.open(
        path, "w", driver, *values.shape[1::-1], values.shape[2], dtype=values.dtype, **GRID | options
    ) as file:
        file.write(values.transpose(2, 0, 1))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    spec = write_scene(tmp_path_factory.mktemp("training"), ids=IDS)
    spec["data"]["classes"] = NAMES
    return fit_model(make_plan(spec), PARAMS).to_files()


@pytest.fixture(autouse=True)
def model(files, tmp_path, monkeypatch):
    """It stands in for the registry's. The working folder holds another flight, whose first rows are no-data."""
    monkeypatch.setattr("hsitune.tracking.registry.load", lambda *_: models.Model.from_files(files))
    monkeypatch.chdir(tmp_path)
    cube, labels = generate((37, 45), ids=IDS, seed=1)
    cube[:3] = -9999
    save_raster("cube.tif", cube, nodata=-9999)
    save_raster("labels.tif", labels.astype(np.float32))
    return models.Model.from_files(files)


@pytest.fixture
def expected(model):
    return model.predict(read_scene("cube.tif"))


def test_a_tiled_geotiff_equals_the_map_in_one_piece_and_has_the_grid_and_legend(cli, model, expected, monkeypatch):
    whole = model.predict_proba(read_scene("cube.tif"))
    monkeypatch.setattr(models, "TILE_VALUES", 48 * 11**2)
    outcome = cli("predict", "m", "cube.tif", "-o", "out/map.tif", "--probabilities", "p.tif", "--json")
    assert "Mapped 20 of 20 tiles" in outcome.err
    with rasterio.open("out/map.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (*GRID.values(), 0)
        assert (file.read(1) == expected).all()
        assert {id_: file.colormap(1)[id_][:3] for id_ in IDS} == class_colours(IDS)
        assert file.tags(1)["CLASS_2"] == NAMES[2]
    assert read_labels("out/map.tif", read_scene("cube.tif")).names == NAMES | {300: "Class 300"}
    assert set(expected[3:].flat) == set(IDS)
    assert not expected[:3].any()
    with rasterio.open("p.tif") as file:
        assert file.descriptions[2:] == ("40 _water", "300")
        np.testing.assert_allclose(file.read().transpose(1, 2, 0), whole, atol=1e-5)
    assert outcome.json["nodata"] == 3 * 45
    for row, id_ in zip(outcome.json["classes"], IDS, strict=True):
        pixels = np.count_nonzero(expected == id_)
        assert row == {
            "id": id_,
            "name": NAMES.get(id_, ""),
            "pixels": pixels,
            "hectares": pytest.approx(pixels * 0.09),
        }


def test_an_envi_classification_reads_back_and_can_be_replaced(cli, expected, tmp_path):
    for name in ("map.v2.hdr", "map.v2.img"):
        assert cli("predict", "m", "cube.tif", "-o", name).code == 0
    with rasterio.open("map.v2.img") as file:
        assert (file.crs, file.transform, file.nodata) == (*GRID.values(), 0)
        assert (file.read(1) == expected).all()
        assert file.colormap(1)[300][:3] == class_colours(IDS)[300]
    header = (tmp_path / "map.v2.hdr").read_text()
    assert "ENVI Classification" in header
    assert read_labels("map.v2.hdr", read_scene("cube.tif")).names[40] == NAMES[40]
    assert header.split("class names = {")[1].split(",")[2].strip() == "forêt <old>"


def test_a_png_shows_the_map_beside_a_legend(cli, expected):
    assert NAMES[5] in cli("predict", "m", "cube.tif", "-o", "map.PNG").out
    page, zoom = np.asarray(Image.open("map.PNG")), 14
    for id_, colour in class_colours(IDS).items():
        painted = (page == colour).all(-1)
        assert (painted[: 37 * zoom : zoom, : 45 * zoom : zoom] == (expected == id_)).all()
        assert painted[:, 45 * zoom :].sum() > 50


def test_doubtful_pixels_stay_unclassified(cli, model, expected):
    sure = model.predict_proba(read_scene("cube.tif")).max(-1) >= 0.9
    summary = cli("predict", "m", "cube.tif", "-o", "map.npy", "--min-confidence", 0.9, "--json").json
    assert (np.load("map.npy") == expected * sure).all()
    assert summary["unclassified"] == np.count_nonzero(~sure[3:]) > 0


def test_a_bare_array_in_other_units_and_order_is_mapped_once_they_are_named(cli, expected):
    cube = read_scene("cube.tif").cube[:, :]
    np.save("bare.npy", np.where(cube == -9999, -1, cube * 1000).transpose(2, 0, 1))
    words = ["predict", "m", "bare.npy", "-o", "map.npy", "--nodata", -1]
    assert "--axes bands,rows,columns" in cli(*words).err
    assert "--gain 0.001" in cli(*words, "--axes", "bands,rows,columns").err
    assert cli(*words, "--axes", "bands,rows,columns", "--gain", 0.001).code == 0
    assert (np.load("map.npy") == expected).all()


def test_a_table_of_spectra_is_laid_out_on_a_label_files_grid(cli, expected):
    np.save("table.npy", read_scene("cube.tif").cube[:, :].reshape(-1, 12).T)
    assert cli("predict", "m", "table.npy", "-o", "map.npy", "--grid", "labels.tif").code == 0
    assert (np.load("map.npy") == expected).all()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_failure_leaves_the_earlier_files_as_they_were(cli, tmp_path, monkeypatch):
    words = "predict", "m", "cube.tif", "-o", "map.tif", "--probabilities", "p.tif"
    assert cli(*words).code == 0
    before = contents(tmp_path)

    def full_disk(path, *_):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("hsitune.mapping.maps.write_map", full_disk)
    outcome = cli(*words)
    assert (outcome.code, contents(tmp_path)) == (2, before)
    assert "No space left" in outcome.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cube.tif -o cube.tif", "overwrite the input"),
        ("cube.tif -o link.tif", "overwrite the input"),
        ("cube.tif -o map.tif --probabilities ./cube.tif", "overwrite the input"),
        ("field.hdr -o field.img", "overwrite the input"),
        ("field.img -o field.dat", "overwrite the input"),
        ("cube.tif -o field.dat", "field.hdr, which is not a map"),
        ("cube.tif -o map.jpg", ".tif, .hdr"),
        ("cube.tif -o map.tif --probabilities map.tif", "different names"),
        ("cube.tif -o cube.tif/map.tif", "Cannot write"),
        ("cube.tif -o map.tif --min-confidence 80", "from 0 to 1"),
        ("missing.tif -o map.tif", "missing.tif"),
        ("labels.tif -o map.tif", "has 1 bands, but the model was trained on 12"),
        ("empty.npy -o map.tif", "no-data"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, tmp_path, monkeypatch, words, message):
    save_raster("field.img", generate()[0], "ENVI")
    np.save("empty.npy", np.full((5, 5, 12), np.nan))
    (tmp_path / "link.tif").symlink_to("cube.tif")
    monkeypatch.delattr(models.Model, "ids")
    before = contents(tmp_path)
    outcome = cli("predict", "m", *words.split())
    assert (outcome.code, contents(tmp_path)) == (2, before)
    assert message in outcome.err


@pytest.mark.parametrize(
    ("crs", "step", "hectares"), [("EPSG:2263", 100, 0.0929034), ("EPSG:4326", 0.001, 0.62168), (None, 1, None)]
)
def test_areas_follow_the_grids_units(crs, step, hectares):
    """At 60° north a degree is 111,412 m by 55,800 m."""
    scene = Scene(np.zeros((2, 2, 1)), georeference=Georeference(crs, (step, 0, 10, 0, -step, 60)))
    assert pixel_hectares(scene) == (hectares and pytest.approx(hectares, rel=1e-4))


def test_colours_are_distinct_and_the_labels_own_are_kept():
    own = {3: class_colours([1])[1]}
    colours = class_colours(range(1, 200), own)
    assert len(set(colours.values())) == 199
    assert colours[3] == own[3]


def test_evaluate_scores_labelled_pixels_by_the_users_ids(cli, expected):
    labels = generate((37, 45), ids=IDS)[1]
    labels[:, :5], labels[:, 5:10], labels[-1, -3:] = 0, -1, 77
    save_raster("labels.tif", labels.astype(np.float32))
    scores = cli("evaluate", "m", "cube.tif", "labels.tif", "--json").json
    assert scores["oa"] == pytest.approx(np.mean((expected == labels)[3:, 10:]))
    assert scores["oa"] > 0.8
    assert (scores["pixels"], scores["trained_on"]) == (34 * 35, 0)
    assert [(row["id"], row["name"]) for row in scores["classes"]][2:] == [(40, "_water"), (77, ""), (300, "")]
    assert "never learned class 77" in scores["notes"][0]
    assert "105 labelled pixels lie on no-data" in scores["notes"][1]
    save_raster("labels.tif", (labels > 10).astype(np.uint8) + 7)
    assert "none of the model's" in cli("evaluate", "m", "cube.tif", "labels.tif").err


def test_evaluate_matches_named_points_to_the_models_classes(cli, expected, tmp_path):
    points = []
    for id_ in (2, 40):
        row, column = np.argwhere(expected == id_)[0]
        geometry = {"type": "Point", "coordinates": (360_015 + 30 * int(column), 5_799_985 - 30 * int(row))}
        points.append({"type": "Feature", "geometry": geometry, "properties": {"cover": NAMES[id_]}})
    crs = {"type": "name", "properties": {"name": GRID["crs"]}}
    (tmp_path / "points.geojson").write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": points}))
    scores = cli("evaluate", "m", "cube.tif", "points.geojson", "--class-field", "cover", "--json").json
    assert (scores["oa"], [row["id"] for row in scores["classes"]]) == (1, [2, 40])


def test_evaluate_knows_training_pixels_in_a_crop_and_scores_the_rest(cli, model, monkeypatch):
    cube, labels = generate((37, 45), ids=IDS, seed=1)
    labels[-1] = 2  # so that the rest scores less than the whole
    model.trained_on = telling_fingerprints(cube[10:20].reshape(-1, cube.shape[2]))
    monkeypatch.setattr("hsitune.tracking.registry.load", lambda *_: models.Model.from_files(model.to_files()))
    monkeypatch.setattr(models, "TILE_VALUES", 20_000)
    save_raster("cube.tif", cube[15:])
    save_raster("labels.tif", labels[15:].astype(np.float32))
    scores = cli("evaluate", "m", "cube.tif", "labels.tif", "--json").json
    assert scores["trained_on"] == 5 * 45
    assert f"OA is {np.mean((model.predict(cube[15:]) == labels[15:])[5:]):.2%}" in scores["notes"][0]
