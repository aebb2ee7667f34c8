from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import hsitune
from hsitune.data.label_files.reading import read_labels
from hsitune.data.scene import Scene
from hsitune.data.source import Source, load_sources
from hsitune.data.writers import write_cube
from hsitune.labelling import suggest as suggesting
from hsitune.labelling.places import point_at
from hsitune.labelling.suggest import suggest
from hsitune.labelling.suggested import record_suggested, was_suggested
from hsitune.search.assembly import assemble
from hsitune.spec.plan import make_plan
from hsitune.workspace import Workspace
from tests.fitted import fit_model
from tests.labelling.sheets import GRID, fill, looked_up
from tests.scenes import generate


def field(folder, bands=12, **split):
    """Fifty labels a class, no-data in the top rows, and a patch of other ground that has no label."""
    cube, truth = generate(bands=bands, noise=0.25)
    cube[:3], cube[33:38, 33:38] = np.nan, cube[33:38, 33:38] + 4 * (np.arange(bands) % 2)
    given = truth * (np.random.default_rng(0).random(truth.shape) < 0.15)
    given[33:38, 33:38] = 0
    write_cube(folder / "cube.tif", Scene(cube, georeference=GRID), range(bands))
    np.save(folder / "labels.npy", given)
    data = {"cube": str(folder / "cube.tif"), "labels": str(folder / "labels.npy")}
    spec = {"name": "field", "data": data, "split": split, "space": {"model": "logistic"}, "search": {"trials": 1}}
    return spec, truth, given


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    spec, _, given = field(tmp_path_factory.mktemp("field"))
    plan = make_plan(spec)
    (data,) = plan.training_sets(plan.splits)
    return assemble(plan, data, fit_model(plan, {"model": "logistic"}).members, None), plan.scene, given


def test_points_are_unsure_apart_and_new_and_include_strange_ground(fitted):
    model, scene, given = fitted
    places, reasons = suggest(model, scene, 20)
    strange = np.char.startswith(reasons, "Resembles no class")
    assert len(places) == 20 and pdist(places, "chebyshev").min() > 0
    assert pdist(places[~strange], "chebyshev").min() > 2
    assert not given[tuple(places.T)].any() and places[:, 0].min() >= 3
    assert strange.any() and ((places[strange] >= 33) & (places[strange] < 38)).all()
    confidence = model.predict_proba(scene).max(-1)
    assert confidence[tuple(places[~strange].T)].mean() < np.nanquantile(confidence, 0.3)


def test_no_more_are_suggested_than_are_free(fitted):
    model, scene, given = fitted
    within = np.zeros(scene.size, bool)
    within[:5, :4] = True
    assert len(suggest(model, scene, 40, within=within)[0]) == np.count_nonzero(given[3:5, :4] == 0)
    with pytest.raises(hsitune.UserError, match="No pixel is left"):
        suggest(model, scene, 40, labelled=within, within=within)


def test_only_a_part_of_a_large_scene_is_classified(fitted, monkeypatch):
    model, scene, _ = fitted
    classify, sizes = model.classify, []
    monkeypatch.setattr(model, "classify", lambda tile: sizes.append(tile.wanted.size) or classify(tile))
    monkeypatch.setattr(suggesting, "SEARCHED", 20_000)
    places, _ = suggest(model, Scene(np.tile(scene.cube, (12, 12, 1))), 10)
    assert len(places) == 10 and 10_000 < sum(sizes) < 25_000


def test_suggested_ground_is_known_in_a_crop_and_in_another_flight(fitted, tmp_path):
    scene, home = fitted[1], Workspace(tmp_path)
    record_suggested(home, scene, np.array([[10, 12], [30, 5]]), "first")

    def found(other, **options):
        places = np.argwhere(np.ones(other.size))
        return places[was_suggested(home, other, places, **options)].tolist()

    assert found(Scene(scene.cube[4:20, 2:])) == [[6, 10]]
    assert found(replace(scene, cube=scene.cube + 1)) == [[10, 12], [30, 5]]
    assert found(Scene(scene.cube + 1)) == found(scene, unless_by="first") == []


@pytest.mark.usefixtures("no_ray")
def test_the_file_reads_back_and_no_label_of_the_study_is_suggested(cli, workspace, tmp_path):
    # With three bands the model cannot know its pixels, and it never saw the test set.
    spec, truth, given = field(tmp_path, bands=3, protocol="per_class", train=10)
    hsitune.run(spec, quiet=True)
    scene = hsitune.read_scene(cube := spec["data"]["cube"])
    for path in (tmp_path / "next.csv", tmp_path / "next.gpkg"):
        answer = cli("suggest", "field", cube, "-n", 60, "-o", path, "--json").json
        assert answer["model"] == "models:/field/1" and not any(looked_up(answer["points"], given))
        fill(path, [*looked_up(answer["points"][:50], truth), *[None] * 10])
        ids = read_labels(path, scene).ids
        assert np.count_nonzero(ids) == 50 and (ids == truth)[ids > 0].all()
        assert was_suggested(Workspace(), scene, np.argwhere(ids)).all()
    assert not was_suggested(Workspace(), scene, np.argwhere(given)).any()
    assert {"suggested", "reason", "longitude", "latitude"} < set(pd.read_csv(tmp_path / "next.csv"))

    hsitune.run(spec | {"space": {"model": "svm"}}, quiet=True)
    later = cli("suggest", "models:/field/2", cube, "-o", tmp_path / "later.csv", "--json").json["points"]
    assert not {(p["row"], p["column"]) for p in later} & {(p["row"], p["column"]) for p in answer["points"]}

    np.save(tmp_path / "map.npy", truth)
    assert "picked for being doubtful" in cli("area", tmp_path / "map.npy", tmp_path / "next.csv").err


@pytest.mark.parametrize("name", ["next.csv", "next.gpkg"])
@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_points_on_several_plain_cubes_read_back_on_their_own(cli, fitted, tmp_path, name):
    (folder := tmp_path / "cubes").mkdir()
    for seed in (1, 2):
        cube, truth = generate(seed=seed, noise=0.25)
        np.save(folder / f"0{seed}.npy", cube)
    fitted[0].save(model := tmp_path / "field.hsimodel")
    points = cli("suggest", model, folder, "-o", tmp_path / name, "--json").json["points"]
    fill(tmp_path / name, looked_up(points, truth))
    scene = load_sources([Source(cube=str(folder), labels=str(tmp_path / name))])
    found = [point_at(scene, *place, {}) for place in np.argwhere(scene.labels.ids).tolist()]
    assert {(p.image, p.row, p.column) for p in found} == {(p["image"], p["row"], p["column"]) for p in points}
