"""Users' own files of methods. Their text travels to workers and with registered models."""

import hashlib
import inspect
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from hsitune.errors import UserError
from hsitune.methods.base import Method

PREFIX = "hsitune_plugin_"
ENTRY_POINTS = "hsitune.methods"

# By stage and name. Loading a plug-in again brings its methods back over those of another version of it.
active: dict[tuple[str, str], type[Method]] = {}
_homes: dict[type[Method], str] = {}  # the module that registered each


def add(method: type[Method], home: str) -> None:
    key = method.stage, method.name
    if home.startswith(PREFIX) and _homes.get(active.get(key, Method)) == home:
        raise UserError(f"A {method.stage} method named {method.name} is registered twice. Rename one.")
    active[key], _homes[method] = method, home


def read_plugin(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read the plug-in {path}: {error}. Check `plugins` in the spec.") from error


def load_plugin(source: str, origin: str = "<plug-in>") -> list[type[Method]]:
    """Run a plug-in's text, once in each process, and return the methods that it registers."""
    name = PREFIX + hashlib.sha256(source.encode()).hexdigest()[:12]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        vars(module)["__source__"] = source
        try:
            exec(compile(source, origin, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            for method in [method for method, home in _homes.items() if home == name]:
                del _homes[method], active[method.stage, method.name]
            raise UserError(f"The plug-in {origin} failed to load: {type(error).__name__}: {error}") from error
    methods = [method for method, home in _homes.items() if home == name]
    active.update({(method.stage, method.name): method for method in methods})
    return methods


def load_plugin_files(paths: Iterable[Path]) -> None:
    origins: dict[tuple[str, str], Path] = {}
    for path in paths:
        if not (methods := load_plugin(read_plugin(path), str(path))):
            raise UserError(f"The plug-in {path} registers nothing. Put @hsitune.register above its class.")
        for method in methods:
            if origins.setdefault((method.stage, method.name), path) != path:
                raise UserError(f"{path} and {origins[method.stage, method.name]} both register {method.name}.")


@cache
def load_entry_points() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        if not (spec := find_spec(entry.module)) or not spec.origin:
            raise UserError(f"The entry point {entry.name} names {entry.module}, which is not installed.")
        load_plugin(read_plugin(Path(spec.origin)), spec.origin)


def plugin_sources(methods: Iterable[type[Method]]) -> list[str]:
    """The text of each plug-in that registered one of these methods."""
    return sorted({_source(method) for method in methods if method in _homes})


def _source(method: type[Method]) -> str:
    module = sys.modules.get(_homes[method])
    if module is None or module.__name__ == "__main__":
        raise UserError(
            f"{method.name} is defined in a script or notebook, so it cannot travel to workers and with the model. "
            "Move it to a file of its own, and import that or list it under `plugins`."
        )
    return getattr(module, "__source__", None) or inspect.getsource(module)
