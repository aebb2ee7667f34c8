import ast
import re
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
HOMES = {"ray": {"cluster"}, "optuna": {"search"}, "mlflow": {"tracking"}}
OVERRIDES = {"cluster": "hsitune.cluster.overrides", "tracking": "hsitune.tracking.overrides"}
DOCUMENTED = {  # variables, in Ray's manual
    *("RAY_ADDRESS", "RAY_AUTH_MODE", "RAY_AUTH_TOKEN_PATH", "RAY_TMPDIR", "RAY_USAGE_STATS_ENABLED"),
    *("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "RAY_CHDIR_TO_TRIAL_DIR", "RAY_AIR_NEW_OUTPUT", "TUNE_DISABLE_SIGINT_HANDLER"),
    *("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "TUNE_GLOBAL_CHECKPOINT_S", "TUNE_MAX_PENDING_TRIALS_PG"),
}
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


def private_names(source, in_a_home):
    """Those of Ray and MLflow. In the packages that import them, any other object's private attribute counts too."""
    yield from set(re.findall(r"\b(?:RAY|TUNE|_MLFLOW)_[A-Za-z_]+", source)) - DOCUMENTED
    yield from re.findall(r"\b(?:ray|mlflow)(?:\.\w+)*\._[a-z]\w*", source)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in ("ray", "mlflow"):
            yield from (name.name for name in node.names if re.match("_[A-Za-z]", name.name))
        elif in_a_home and isinstance(node, ast.keyword) and re.match("_[a-z]", node.arg or ""):
            yield node.arg
        elif in_a_home and isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
            yield from [node.attr] * (ast.unparse(node.value) not in ("self", "cls"))


def test_private_names_of_ray_and_mlflow_stand_in_their_two_files():
    found = {
        module: set(private_names(path.read_text(encoding="utf-8"), package(module) in OVERRIDES))
        for module, path in FILES.items()
    }
    assert {module: names for module, names in found.items() if names and module not in OVERRIDES.values()} == {}
    assert found[OVERRIDES["cluster"]] >= {"RAY_RAYLET_PID", "ray._private", "_global_node"}


def test_the_package_never_imports_unittest():
    assert [module for module, other in PAIRS if other.partition(".")[0] in ("unittest", "mock")] == []


def test_tests_import_no_benchmark():
    tests = Path(__file__).parent.rglob("*.py")
    assert [path.name for path in tests if any(name.partition(".")[0] == "benchmarks" for name in imported(path))] == []
