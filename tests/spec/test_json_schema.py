import json
import runpy
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from hsitune.spec.document import bundled_specs, read_document

GENERATED = runpy.run_path(str(Path(__file__).parents[2] / "docs/generate.py"))["FILES"]
SPEC = {"name": "a", "data": {"scene": "indian_pines"}, "space": "auto"}


@pytest.fixture
def validator(cli):
    return Draft202012Validator(cli("schema").json)


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_generated_files_are_current(path):
    current = path.read_text(encoding="utf-8") == GENERATED[path]()
    assert current, "run python docs/generate.py"


def test_every_bundled_spec_satisfies_the_schema(validator):
    validator.check_schema(validator.schema)
    assert "amamnet" in bundled_specs()
    trees = {name: json.loads(json.dumps(read_document(path).tree)) for name, path in bundled_specs().items()}
    assert [(name, error.json_path) for name, tree in trees.items() for error in validator.iter_errors(tree)] == []


@pytest.mark.parametrize(
    ("change", "valid"),
    [
        ({"search": {"time": "5m", "objective": "aa"}}, True),
        ({"space": {"model": {"svm": {"C": {"low": 1, "high": 9, "log": True}}, "knn": None}}}, True),
        ({"space": {"model": "mine"}, "plugins": "mine.py"}, True),
        ({"space": {"model": "mine"}}, False),
        ({"space": [{"model": {"svn": "auto"}}]}, False),
        ({"space": {"model": {"knn": {"kk": 3}}}}, False),
        ({"space": {"model": {"knn": {"k": [1, 0]}}}}, False),
        ({"space": {"model": {"knn": {"k": {"low": 1}}}}}, False),
        ({"space": {"reduce": "pca"}}, False),
        ({"search": {"trails": 3}}, False),
    ],
)
def test_the_schema_tells_right_from_wrong(validator, change, valid):
    assert validator.is_valid(SPEC | change) == valid
