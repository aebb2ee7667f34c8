"""Every method by stage and name. A file in one of the packages below registers its own."""

import pkgutil
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any, overload

from hsitune.errors import UserError, suggestion
from hsitune.methods import plugins
from hsitune.methods.base import STAGES, Method

PACKAGES = {
    "reduce": ("reducers", "selectors"),
    "filter": ("filters",),
    "model": ("classical", "networks", "fusion"),
}

_built_in: dict[tuple[str, str], type[Method]] = {}


@overload
def register[Subject](subject: str | None = None, /, **options: Any) -> Callable[[Subject], Subject]: ...
@overload
def register[Subject](subject: Subject, /, **options: Any) -> Subject: ...
def register(subject: Any = None, /, **options: Any) -> Any:
    """Make a method available to specs: a `Method`, a torch module's class, or a scikit-learn estimator or its class.

    The options are `name` (by default the class's, in snake case), the `space` that `auto` searches, and defaults
    for parameters, such as `epochs=30`.
    """
    home = sys._getframe(1).f_globals.get("__name__", "__main__")
    if subject is None or isinstance(subject, str):
        return partial(_register, home, options | ({"name": subject} if subject else {}))
    return _register(home, options, subject)


def _register[Subject](home: str, options: dict[str, Any], subject: Subject) -> Subject:
    if home.startswith("hsitune.methods.") and isinstance(subject, type) and issubclass(subject, Method):
        if _built_in.setdefault((subject.stage, subject.name), subject) is not subject:
            raise ValueError(f"{subject.name} is registered twice")
        return subject
    from hsitune.methods.adapters import as_method

    method = as_method(subject, options)
    if method.name in _modules(method.stage):
        raise UserError(f"hsitune already has a {method.stage} method named {method.name}. Choose another name.")
    plugins.add(method, home)
    return subject


@cache
def _modules(stage: str) -> dict[str, str]:
    """The built-in files of a stage, each named after its method. `base.py` and folders hold what they share."""
    packages = [import_module(f"hsitune.methods.{package}") for package in PACKAGES[stage]]
    return {
        module.name: f"{package.__name__}.{module.name}"
        for package in packages
        for module in pkgutil.iter_modules(package.__path__)
        if module.name != "base" and not module.ispkg
    }


def names(stage: str) -> list[str]:
    plugins.load_entry_points()
    return sorted([*_modules(stage), *(name for own, name in plugins.active if own == stage)])


def find(stage: str, name: str) -> type[Method]:
    """Imports only that method's file."""
    key = stage, (name := name.lower())
    if key not in _built_in and name in _modules(stage):
        import_module(_modules(stage)[name])
    if key in _built_in:
        return _built_in[key]
    if key in plugins.active or name in names(stage):
        return plugins.active[key]
    for other in STAGES:
        if name in names(other):
            raise UserError(f"{name} is not a {stage} method. Move it under {other}.")
    raise UserError(f"There is no {stage} method {name}. {suggestion(name, names(stage))}")


def methods(*stages: str) -> list[type[Method]]:
    """The methods of those stages, or of all."""
    return [find(stage, name) for stage in stages or STAGES for name in names(stage)]
