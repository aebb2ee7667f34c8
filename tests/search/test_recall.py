"""Plans in a workspace that has seen some of their labels."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from hsitune.data.footprint import Footprint
from hsitune.data.image import Pixels
from hsitune.data.scene import Georeference, Scene
from hsitune.data.splits.sets import UNSCORED, set_rasters
from hsitune.data.splits.split import fields
from hsitune.data.writers import write_cube
from hsitune.errors import UserError
from hsitune.labelling.suggested import record_suggested
from hsitune.search.journal import open_study
from hsitune.search.recall import remembered_by
from hsitune.spec.plan import make_plan
from hsitune.study.ledger import save_ledger
from hsitune.workspace import Workspace
from tests.labelling.sheets import GRID
from tests.scenes import generate

CUBE, TRUTH = generate((80, 80), 6)
ROWS, COLUMNS = np.indices(TRUTH.shape)
PATCHES = TRUTH * ((ROWS % 10 // 3 == 1) & (COLUMNS % 10 // 3 == 1))  # 3 × 3, in the middle of each field
PROTOCOLS = {"nested": {}, "spatial": {"gap": 3}, "folded": {"gap": 3, "folds": 3}}


class User:
    def __init__(self, folder):
        self.folder, self.home = folder, Workspace(folder / "runs")
        np.save(folder / "cube.npy", CUBE)

    def plan(self, ids, *more, split=None, cube="cube.npy", run=True):
        np.save(self.folder / "labels.npy", ids)
        data = {"cube": str(self.folder / cube), "labels": [str(self.folder / name) for name in ("labels.npy", *more)]}
        return self.planned(data, split, run)

    def planned(self, data, split=None, run=True):
        spec = {"name": "field", "data": data, "split": split or {}, "space": {"model": "knn"}}
        plan = make_plan(spec, recall=remembered_by(self.home))
        if run:
            with open_study(self.home, plan) as study:
                save_ledger(plan, study.folder)
        return plan


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def sets(plan):
    ((_, scene),) = set_rasters(plan.scene, plan.splits[0], Workspace().root / "sets.tif")[0].items()
    return scene.cube[..., 0]


def pairs(split):
    """Each set that is held out, after what is fitted on for it."""
    yield from ((split.train[fit], split.train[held]) for fit, held in split.folds)
    yield from [(split.train, split.test)] * (not split.nested)


def assert_no_leak(plan, gap):
    field = fields(plan.labels.ids)
    for fit, held in pairs(plan.splits[0]):
        assert KDTree(fit.places).query(held.places, p=np.inf)[0].min() > gap
        assert not set(field[fit.rows, fit.columns]) & set(field[held.rows, held.columns])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_old_labels_keep_their_sets_and_new_ones_join_without_a_leak(user, protocol):
    split, old = PROTOCOLS[protocol], PATCHES * (ROWS < 60)
    first = user.plan(old, split=split)
    assert first.identity == make_plan(first.spec.model_dump(mode="json", exclude_unset=True)).identity
    rims = (ROWS % 10 == 6) & (COLUMNS % 10 == 4) & (ROWS < 60)
    second = user.plan(new := PATCHES + TRUTH * rims, split=split)
    before, after = sets(first), sets(second)
    assert (after == before)[old > 0].all()
    assert (after[rims] == before[np.roll(rims, -1, 0)]).all()
    assert len(np.unique(after[60:][new[60:] > 0])) > 1
    for (_, was), (_, now) in zip(pairs(first.splits[0]), pairs(second.splits[0]), strict=True):
        assert np.isin(was.spots, now.spots).all()
    assert_no_leak(second, split.get("gap", 2))
    assert (sets(make_plan(second.spec.model_dump(mode="json", exclude_unset=True))) != before)[old > 0].any()

    user.plan(new * (COLUMNS > 20), split=split)
    assert [user.plan(ids, split=split).identity for ids in (old, new)] == [first.identity, second.identity]


def test_a_point_from_another_file_goes_with_the_field_that_it_touches(user):
    before = sets(user.plan(PATCHES))
    rows = "".join(f"6,{column},{TRUTH[6, column]}\n" for column in range(4, 80, 10))
    (user.folder / "more.csv").write_text("row,column,class\n" + rows)
    assert (sets(user.plan(PATCHES, "more.csv"))[6, 4::10] == before[5, 4::10]).all()


def test_fields_that_grow_together_share_a_fold(user):
    ids = PATCHES.copy()
    ids[3:6, 13:16] = ids[3, 3]
    before = sets(user.plan(ids))
    assert before[4, 4] != before[4, 14]
    ids[4, 6:13] = ids[3, 3]
    after = sets(plan := user.plan(ids))
    assert after[4, 4] == after[4, 14] and (after == before)[10:].all()
    assert f"{np.count_nonzero(PATCHES) - 9} labelled pixels keep their sets" in " ".join(plan.notes)
    assert_no_leak(plan, 2)


def test_a_class_of_one_field_stays_cut_until_it_has_a_real_second(user):
    ids = PATCHES * (ROWS < 40)
    ids[50:56, 10:20] = 9
    before = sets(user.plan(ids))
    ids[50:56, 20], ids[70, 70:73] = 9, 9
    after = sets(plan := user.plan(ids))
    assert plan.splits[0].within_field == (9,) and (after == before)[before > 0].all()
    assert (after[50:56, 20] == after[50:56, 19]).all()
    ids[70:76, 50:60] = 9
    plan = user.plan(ids)
    assert not plan.splits[0].within_field
    assert_no_leak(plan, 2)


def test_whole_images_keep_their_folds_when_another_is_added(user):
    def folds(count):
        for number in range(count):
            cube, truth = generate((20, 30), 6, seed=number)
            grid = replace(GRID, transform=(30, 0, 380_000 + 9000 * number, 0, -30, 5_820_000))
            write_cube(user.folder / "cubes" / f"{9 - number}.tif", Scene(cube, georeference=grid), range(6))
            np.save(user.folder / "labels" / f"{9 - number}.npy", truth * (PATCHES[:20, :30] > 0))
        plan = user.planned({"cube": str(user.folder / "cubes"), "labels": str(user.folder / "labels")})
        rasters = set_rasters(plan.scene, plan.splits[0], user.folder / "sets")[0]
        return {path.stem: set(scene.cube[scene.cube > 0]) for path, scene in rasters.items()}

    for name in ("cubes", "labels"):
        (user.folder / name).mkdir()
    before, after = folds(6), folds(8)
    assert {name: after[name] for name in before} == before and {len(own) for own in after.values()} == {1}


def test_sets_are_kept_in_a_crop_of_the_cube(user):
    before = sets(user.plan(PATCHES))
    np.save(user.folder / "crop.npy", CUBE[10:, 20:])
    assert (sets(user.plan(PATCHES[10:, 20:], cube="crop.npy")) == before[10:, 20:]).all()


@pytest.mark.parametrize("split", [{}, {"gap": 3}, {"protocol": "per_class", "train": 9}], ids=str)
def test_suggested_points_train_and_never_score_whether_marked_or_recorded(user, split):
    places = np.array([(6, column) for column in range(4, 80, 10)] + [(row, 9) for row in range(9, 80, 10)])
    rows = "".join(f"{row},{column},{TRUTH[row, column]},1,Uncertain\n" for row, column in places)
    (user.folder / "next.csv").write_text("row,column,class,suggested,reason\n" + rows)
    alone, marked = (user.plan(PATCHES, *more, split=split, run=False) for more in ([], ["next.csv"]))
    record_suggested(user.home, Scene(CUBE), places, "models:/field/1")
    recorded = user.plan(marked.labels.ids, split=split, run=False)
    for plan in (marked, recorded):
        split_, spots = plan.splits[0], Pixels(*places.T, places[:, 0]).spots
        assert plan.past.suggested.sum() == 16 and "16 labelled pixel(s) were suggested" in " ".join(plan.notes)
        for (fit, held), (_, without) in zip(pairs(split_), pairs(alone.splits[0]), strict=True):
            assert set(held.spots) == set(without.spots) and np.isin(spots, fit.spots).sum() >= 4
        if "train" not in split:
            assert_no_leak(plan, split.get("gap", 2))
    if not split:
        assert (sets(marked)[tuple(places.T)] == UNSCORED).all()
        with pytest.raises(UserError, match="suggested points never score"):
            user.plan(marked.labels.ids - PATCHES)


def test_the_suggested_class_of_an_audit_is_no_mark(user):
    (user.folder / "suspects.csv").write_text("row,column,class,label,suggested,probability\n4,4,2,1,1,0.1\n")
    spec = user.plan(PATCHES, run=False).spec.model_dump(mode="json", exclude_unset=True)
    spec["data"][0] |= {
        "class_field": "class",
        "labels": [*spec["data"][0]["labels"], str(user.folder / "suspects.csv")],
    }
    plan = make_plan(spec)
    assert plan.labels.ids[4, 4] == 2 and not plan.past.suggested.any()


def test_ground_is_recognised_in_another_flight_with_other_pixels():
    def footprint(cube, grid, *places):
        rows, columns = np.transpose(places)
        return Footprint.of(Scene(cube, georeference=grid), str(cube.sum()), Pixels(rows, columns, 0 * rows))

    a, _, x, _, e, y = GRID.transform
    coarse = footprint(CUBE, GRID, (1, 1), (5, 7))
    fine = footprint(CUBE + 1, Georeference(GRID.crs, (a / 3, 0, x, 0, e / 3, y)), (2, 3), (3, 3), (17, 23), (18, 23))
    assert fine.among(coarse).tolist() == [-1, 0, 1, -1] and coarse.among(fine).tolist() == [1, 2]
    elsewhere = replace(GRID, transform=(a, 0, x + 9000, 0, e, y))
    assert footprint(CUBE + 1, elsewhere, (1, 1), (5, 7)).among(coarse).tolist() == [-1, -1]
    assert footprint(CUBE[1:], elsewhere, (1, 1), (4, 7)).among(coarse).tolist() == [-1, 1]
    assert footprint(CUBE * 2, None, (1, 1), (5, 7)).among(coarse).tolist() == [0, 1]
