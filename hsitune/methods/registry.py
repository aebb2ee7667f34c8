"""Every method by stage and name. A file in one of the packages below registers its own."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import TypeVar

from hsitune.errors import UserError, suggestion
from hsitune.methods.base import STAGES, Method

PACKAGES = {
    "reduce": ("reducers", "selectors"),
    "filter": ("filters",),
    "model": ("classical", "networks", "fusion"),
}

_methods: dict[str, dict[str, type[Method]]] = {stage: {} for stage in STAGES}

MethodClass = TypeVar("MethodClass", bound=type[Method])


def register(method: MethodClass) -> MethodClass:
    """Make a method available to specs under its `name`."""
    if method.name in _methods[method.stage]:
        raise UserError(f"A {method.stage} method named {method.name} is already registered. Choose another name.")
    _methods[method.stage][method.name] = method
    return method


@cache
def _modules(stage: str) -> dict[str, str]:
    """The built-in files of a stage, each named after its method."""
    packages = [import_module(f"hsitune.methods.{package}") for package in PACKAGES[stage]]
    return {
        module.name: f"{package.__name__}.{module.name}"
        for package in packages
        for module in pkgutil.iter_modules(package.__path__)
    }


def names(stage: str) -> list[str]:
    return sorted({*_modules(stage), *_methods[stage]})


def find(stage: str, name: str) -> type[Method]:
    """Imports only that method's file."""
    name = name.lower()
    if name in _modules(stage):
        import_module(_modules(stage)[name])
    if name in _methods[stage]:
        return _methods[stage][name]
    for other in STAGES:
        if other != stage and name in names(other):
            raise UserError(f"{name} is not a {stage} method. Move it under {other}.")
    raise UserError(f"There is no {stage} method {name}. {suggestion(name, names(stage))}")


def methods(*stages: str) -> list[type[Method]]:
    """The methods of those stages, or of all."""
    return [find(stage, name) for stage in stages or STAGES for name in names(stage)]
