"""An earlier study's settings, cut to what a space allows."""

from collections.abc import Iterator
from typing import Any

from hsitune.methods.base import STAGES
from hsitune.methods.parameters import Domain, Range
from hsitune.pipeline.pipeline import Params
from hsitune.spec.space import Setting, Space


def nearest_settings(space: Space, settings: list[Params]) -> Iterator[tuple[Params, Setting]]:
    """Each that has a classifier of the space, with the nearest setting in it that can run."""
    for params in settings:
        candidates = [_nearest(space, block, params) for block in range(len(space.blocks))]
        if found := [each for each in candidates if not each.problem and each.params["model"] == params["model"]]:
            yield params, max(found, key=lambda each: _likeness(each.params, params))


def same_methods(one: Params, other: Params) -> bool:
    return all(one[stage] == other[stage] for stage in STAGES)


def _likeness(one: Params, other: Params) -> tuple[int, int]:
    return sum(one[stage] == other[stage] for stage in STAGES), sum(other.get(key) == one[key] for key in one)


def _nearest(space: Space, block: int, params: Params) -> Setting:
    """Where the space lacks a stage's method it has its first, with defaults."""

    def choose(name: str, domain: Domain, default: Any) -> Any:
        stage, *rest = name.rpartition("/")[2].split(".")
        if name == "block" or not rest:
            return block if name == "block" else params[stage] if params[stage] in domain else default
        return _within(domain, params.get(f"{stage}.{rest[1]}", default) if params[stage] == rest[0] else default)

    return space.walk(choose)


def _within(domain: Domain, wanted: Any) -> Any:
    if wanted in domain:
        return wanted
    offered = domain.values if isinstance(domain, Range) and domain.step else domain.extremes
    if isinstance(wanted, int | float) and (numbers := [own for own in offered or () if isinstance(own, int | float)]):
        return min(numbers, key=lambda own: abs(own - wanted))
    return domain.extremes[0]
