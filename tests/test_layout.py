import ast
from graphlib import TopologicalSorter
from pathlib import Path

import hsitune

ROOT = Path(hsitune.__file__).parent
# From the top floor down. The files beside them lie below all, but for the two that the package is entered by.
FLOORS = [
    *("cli", "search", "cluster", "tracking", "report", "labelling", "mapping", "study"),
    *("spec", "pipeline", "methods", "training", "kernels", "data"),
]
ENTRANCES = ("hsitune", "hsitune.__main__")
HOMES = {"ray": {"cluster", "search"}, "optuna": {"search"}, "mlflow": {"tracking"}}
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported(path):
    """Every module that a file imports, at any depth of it."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (full if (full := f"{node.module}.{name.name}") in FILES else node.module for name in node.names)


IMPORTS = {module: set(imported(path)) for module, path in FILES.items()}
PAIRS = [(module, other) for module, others in IMPORTS.items() for other in sorted(others)]


def package(module):
    return module.partition(".")[2].partition(".")[0]


def floor(module):
    return -1 if module in ENTRANCES else FLOORS.index(package(module)) if package(module) in FLOORS else len(FLOORS)


def test_every_package_has_its_floor():
    assert {path.relative_to(ROOT).parts[0] for path in FILES.values() if path.parent != ROOT} <= set(FLOORS)


def test_imports_point_down_the_layout():
    assert [(module, other) for module, other in PAIRS if other in FILES and floor(other) < floor(module)] == []


def test_no_imports_run_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) >= set(FILES)  # its error names the circle


def test_ray_optuna_and_mlflow_each_have_one_importer():
    users = [(module, other.partition(".")[0]) for module, other in PAIRS]
    assert [(module, name) for module, name in users if name in HOMES and package(module) not in HOMES[name]] == []


def test_methods_and_below_need_no_spec_library():
    assert [module for module, other in PAIRS if other == "pydantic" and floor(module) >= FLOORS.index("methods")] == []
