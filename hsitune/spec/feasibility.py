"""Cutting a space down to what can run on the data and under the split, before any trial."""

import random
from dataclasses import replace
from typing import Any

from hsitune.errors import UserError
from hsitune.methods.parameters import Choice, Domain, Range
from hsitune.pipeline.pipeline import Pipeline
from hsitune.spec.space import Block, Option, Setting, Space, is_fixed

DRAWS = 40


def feasible(space: Space, remedy: str) -> tuple[Space, list[str]]:
    """The space without values that nothing can run, and notes on what changed.

    A named method that can never run is refused, and so is a named value whose window is too wide; `remedy` says how
    to widen the limit. Values that fail only together remain, and the sampler passes over them.
    """
    notes: list[str] = []
    blocks = []
    for block in space.blocks:
        if (attempt := _attempt(space, block)).problem:
            named = [option.where for options in block.options.values() for option in options if option.where]
            raise _refusal(named[-1] if named else "space", attempt, remedy)
        options = {
            stage: tuple(filter(None, (_trim(space, block, option, remedy, notes) for option in listed)))
            for stage, listed in block.options.items()
        }
        blocks.append(replace(block, options=options))
    return replace(space, blocks=tuple(blocks)), list(dict.fromkeys(notes))


def _refusal(where: str, setting: Setting, remedy: str) -> UserError:
    return UserError(f"{where}: cannot run: {setting.problem}. {remedy if setting.too_wide else 'Change the space.'}")


def _attempt(space: Space, block: Block) -> Setting:
    """A setting of the block that can run, or else the first one tried. What `auto` added is left at its default."""
    options = {
        stage: tuple(replace(option, domains={key: option.domains[key] for key in option.named}) for option in listed)
        for stage, listed in block.options.items()
    }
    alone, rng = replace(space, blocks=(Block(options),)), random.Random(0)

    def extreme(end: Any) -> Setting:
        def choose(name: str, domain: Domain, default: Any) -> Any:
            if "." not in name:
                return "none" if "none" in domain else domain.draw(rng)
            return end(domain.extremes, key=lambda value: value if isinstance(value, int | float) else 0)

        return alone.walk(choose)

    first = extreme(min)
    if not first.problem or (first.too_wide and _hopeless(first, options, space.widest)):
        return first
    others = (extreme((max, min)[turn % 2]) if turn < 12 else alone.draw(rng) for turn in range(DRAWS))
    return next((setting for setting in others if not setting.problem), first)


def _hopeless(setting: Setting, options: dict[str, tuple[Option, ...]], widest: int) -> bool:
    """Whether a stage with nothing left to choose is too wide by itself."""
    return any(
        method.window > widest and len(listed) == 1 and all(map(is_fixed, listed[0].domains.values()))
        for method in Pipeline.of(setting.params).stages
        for listed in [options[method.stage]]
    )


def _trim(space: Space, block: Block, option: Option, remedy: str, notes: list[str]) -> Option | None:
    name, stage = option.method.name, option.method.stage
    if (attempt := _attempt(space, block.only(option))).problem:
        if option.where:
            raise _refusal(option.where, attempt, remedy)
        return None
    if option.where:
        for key, value in attempt.adapted.items():
            if key.startswith(f"{stage}.") and (key := key.partition(".")[2]) not in option.domains:
                default = option.method.parameters[key].default
                notes.append(f"{name}'s default {key} of {default} is narrowed to {value}, to suit the data and split.")

    def runs(key: str, value: Any) -> bool:
        fixed = replace(option, domains=option.domains | {key: Choice((value,))}, named=option.named | {key})
        setting = _attempt(space, block.only(fixed))
        if setting.too_wide and key in option.named:
            raise _refusal(f"{option.where}.{key} = {value}", setting, remedy)
        return not setting.problem

    domains = {}
    for key, domain in option.domains.items():
        if all(runs(key, value) for value in domain.extremes):
            domains[key] = domain
        elif trimmed := _within(domain, [value for value in _samples(domain) if runs(key, value)]):
            domains[key] = trimmed
            if key in option.named:
                notes.append(
                    f"{name}'s {key} is searched over {trimmed}: the rest of {domain} cannot run on this data."
                )
        elif key in option.named:
            domains[key] = domain
    return replace(option, domains=domains)


def _samples(domain: Domain) -> list[Any]:
    if domain.values and (isinstance(domain, Choice) or len(domain.values) <= 512):
        return list(domain.values)
    rng = random.Random(0)
    return sorted([*domain.extremes, *(domain.draw(rng) for _ in range(32))])


def _within(domain: Domain, values: list[Any]) -> Domain | None:
    if not values:
        return None
    if isinstance(domain, Range) and min(values) < max(values):
        return replace(domain, low=min(values), high=max(values))
    return Choice(tuple(dict.fromkeys(values)))
