"""Dividing a space into the groups that `search.compare` asks for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hsitune.errors import UserError, suggestion
from hsitune.methods.base import STAGES
from hsitune.methods.parameters import Choice
from hsitune.spec.space import Block, Space

MOST_GROUPS = 2000


def divide(space: Space, keys: list[str]) -> list[tuple[dict[str, Any], Space]]:
    """A space for each combination of the keys' values, which is None where a method lacks the parameter.

    A key is a stage, `name` (of a block), or a parameter with or without its stage.
    """
    parts: list[tuple[tuple[Any, ...], Block]] = [((), block) for block in space.blocks]
    for key in keys:
        key = _qualified(space, key)
        parts = [((*label, value), part) for label, block in parts for value, part in _divide(block, key)]
        if len(parts) > MOST_GROUPS:
            raise UserError(f"search.compare makes over {MOST_GROUPS:,} groups. Compare fewer values.")
    groups: dict[tuple[Any, ...], list[Block]] = {}
    for label, block in parts:
        groups.setdefault(label, []).append(block)
    return [(dict(zip(keys, label, strict=True)), replace(space, blocks=tuple(own))) for label, own in groups.items()]


def _qualified(space: Space, key: str) -> str:
    if key.lower() in (*STAGES, "name"):
        return key.lower()
    options = [option for block in space.blocks for listed in block.options.values() for option in listed]
    known = {f"{option.method.stage}.{name}" for option in options for name in option.method.parameters}
    written = {f"{option.method.stage}.{name}" for option in options for name in option.named}
    for pool in (written, known):
        matches = sorted(name for name in pool if key in (name, name.partition(".")[2]))
        if len(matches) > 1:
            raise UserError(f"search.compare: {key} could be {' or '.join(matches)}. Name one of those.")
        if matches:
            return matches[0]
    raise UserError(f"search.compare: the space has no {key}. {suggestion(key, [*STAGES, 'name', *sorted(known)])}")


def _divide(block: Block, key: str) -> Iterator[tuple[Any, Block]]:
    if key == "name":
        yield block.name or None, block
        return
    stage, _, name = key.partition(".")
    for option in block.options[stage]:
        if not name:
            yield option.method.name, block.only(option)
        elif name not in option.domains:
            parameter = option.method.parameters.get(name)
            yield parameter.default if parameter else None, block.only(option)
        elif not (values := option.domains[name].values) or len(values) > MOST_GROUPS:
            raise UserError(f"search.compare: {key} has too many values to compare. Give it a list, or a step.")
        else:
            for value in values:
                yield value, block.only(replace(option, domains=option.domains | {name: Choice((value,))}))
