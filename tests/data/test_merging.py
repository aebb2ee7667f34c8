import json

import numpy as np
import pytest

from hsitune.data.labels import Labels, class_sizes
from hsitune.data.merging import joined_classes
from hsitune.errors import UserError
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import refit
from hsitune.search.assembly import assemble
from hsitune.spec.plan import make_plan
from hsitune.training.context import Context
from tests.scenes import write_scene

NAMES = {1: "roof", 2: "grass", 3: "pavement", 4: "water"}


def plan_with(folder, split=None, **data):
    spec = write_scene(folder)
    return make_plan(spec | {"data": spec["data"] | data} | ({"split": split} if split else {}))


def test_a_later_file_adds_to_the_labels_and_corrects_them(tmp_path):
    write_scene(tmp_path)
    first = np.load(tmp_path / "labels.npy") * (np.arange(40) < 30)
    np.save(tmp_path / "first.npy", first)
    (tmp_path / "next.csv").write_text("row,column,suggested,class\n3,35,1,Water\n0,0,1,grass\n5,36,1,\n7,37,1,shrub\n")
    files = [str(tmp_path / "first.npy"), str(tmp_path / "next.csv")]
    plan = plan_with(tmp_path, {"protocol": "nested"}, labels=files, classes=NAMES, class_field="species")
    first[3, 35], first[0, 0], first[7, 37] = 4, 2, 5
    assert (plan.labels.ids == first).all()
    assert plan.labels.names == NAMES | {5: "shrub"}
    assert any("1 pixels have another class" in note for note in plan.notes)
    assert set(files) <= set(plan.spec.files)


def test_a_point_inside_a_polygon_stays_in_its_field_and_one_outside_is_its_own(tmp_path):
    def write(name, shapes):
        features = [{"type": "Feature", "geometry": shape, "properties": {"class": own}} for shape, own in shapes]
        (tmp_path / name).write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        return str(tmp_path / name)

    def square(x):
        return {"type": "Polygon", "coordinates": [[[x, 0], [x + 10, 0], [x + 10, 10], [x, 10], [x, 0]]]}

    points = [({"type": "Point", "coordinates": [x, 5.5]}, "b") for x in (15.5, 35.5)]
    files = [write("a.geojson", [(square(0), "a"), (square(10), "b")]), write("b.geojson", points)]
    labels = plan_with(tmp_path, labels=files).labels
    assert labels.ids[5, [5, 15, 35]].tolist() == [1, 2, 2]
    assert labels.polygons[5, 15] == labels.polygons[2, 12] != labels.polygons[5, 35]


@pytest.mark.parametrize("members", [["Roof", "pavement"], [1, 3], ["1", "pavement"]])
def test_classes_are_merged_by_name_or_id(tmp_path, members):
    labels = plan_with(tmp_path, classes=NAMES, merge={"impervious": members}).labels
    assert class_sizes(labels.ids) == {1: 800, 2: 400, 4: 400}
    assert labels.names == {1: "impervious", 2: "grass", 4: "water"}


def test_two_ids_with_one_name_are_one_class(tmp_path):
    plan = plan_with(tmp_path, classes=NAMES | {4: "Grass"})
    assert class_sizes(plan.labels.ids) == {1: 400, 2: 800, 3: 400}
    assert "Class grass is made of ids 2, 4." in plan.notes


@pytest.mark.parametrize(
    ("merge", "message"),
    [({"a": ["rooof", 2]}, "no class rooof.*roof"), ({"a": [1, 2], "b": ["roof", 3]}, "both a and b")],
)
def test_a_wrong_merge_is_refused(tmp_path, merge, message):
    with pytest.raises(UserError, match=message):
        plan_with(tmp_path, classes=NAMES, merge=merge)


def test_a_merged_model_is_scored_on_the_labels_as_they_were(tmp_path, cli):
    plan = plan_with(tmp_path, classes=NAMES, merge={"impervious": ["roof", "pavement"]})
    data = plan.training_sets(plan.splits)[0]
    assemble(plan, data, [refit({"model": "knn"}, 1, data, Context(), Cache())], None).save(tmp_path / "m.hsimodel")
    found = cli("evaluate", tmp_path / "m.hsimodel", tmp_path / "cube.npy", tmp_path / "labels.npy", "--json").json
    assert found["oa"] > 0.95
    assert [row["name"] for row in found["classes"]] == ["impervious", "grass", "water"]

    other = Labels(np.array([[1, 2, 3]], np.int32), {1: "grass", 2: "pavement", 3: "roof"})
    joined = joined_classes(other, plan.labels.joined)
    assert (joined.ids.tolist(), joined.names) == ([[1, 2, 2]], {1: "grass", 2: "impervious"})
