import ast
from pathlib import Path

import hsitune

LAYERS = ["cli", "search", "tracking", "report", "spec", "pipeline", "methods", "training", "kernels", "data"]
HOMES = {"ray": "search", "optuna": "search", "mlflow": "tracking"}


def imports():
    """Each file in a package, its package, and every module that it imports, at any depth of the file."""
    root = Path(hsitune.__file__).parent
    for layer in LAYERS:
        for path in (root / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    yield from ((path.name, layer, (prefix + name.name).split(".")) for name in node.names)


def test_imports_point_down_the_layout():
    upward = [
        (layer, file, ".".join(module))
        for file, layer, module in imports()
        if module[0] == "hsitune" and module[1:] and module[1] in LAYERS[: LAYERS.index(layer)]
    ]
    assert upward == []


def test_ray_optuna_and_mlflow_each_have_one_importer():
    assert [(layer, file, module) for file, layer, module in imports() if HOMES.get(module[0], layer) != layer] == []


def test_methods_and_below_need_no_spec_library():
    assert [file for file, layer, module in imports() if layer in LAYERS[6:] and module[0] == "pydantic"] == []
