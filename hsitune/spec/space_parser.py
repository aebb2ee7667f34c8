"""A spec's `space`, checked against the registry."""

import math
from collections.abc import Container
from typing import Any

from hsitune.errors import UserError, suggestion
from hsitune.methods import registry
from hsitune.methods.base import STAGES, Method
from hsitune.methods.parameters import Choice, Domain, Parameter, Range
from hsitune.spec.auto_space import auto_block
from hsitune.spec.document import Document, Place
from hsitune.spec.space import Block, Option


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value.lower() == "auto"


def parse_space(document: Document) -> tuple[Block, ...]:
    tree = document.tree["space"]
    if is_auto(tree):
        return (auto_block(),)
    if isinstance(tree, list) and tree:
        return tuple(_block(document, ("space", index), block) for index, block in enumerate(tree))
    return (_block(document, ("space",), tree),)


def _block(document: Document, place: Place, tree: Any) -> Block:
    if not isinstance(tree, dict):
        raise document.error(place, f"expected auto, or the stages reduce, filter and model, not {tree!r}.")
    for key in tree:
        if key not in (*STAGES, "name"):
            raise document.error((*place, key), f"unknown stage. {suggestion(key, (*STAGES, 'name'))}")
    if not tree.get("model"):
        raise document.error(place, "there is no model. Add one, such as `model: {svm: auto}`.")
    options = {stage: _stage(document, (*place, stage), stage, tree.get(stage) or "none") for stage in STAGES}
    return Block(options, str(tree.get("name", "")))


def _stage(document: Document, place: Place, stage: str, tree: Any) -> tuple[Option, ...]:
    if is_auto(tree):
        return tuple(Option(method, _own_space(document, method)) for method in registry.methods(stage))
    entries = tree.items() if isinstance(tree, dict) else [(name, None) for name in _listed(tree)]
    options: dict[str, Option] = {}
    for name, parameters in entries:
        try:
            method = registry.find(stage, "none" if name is None else str(name))
        except UserError as error:
            raise document.error((*place, str(name)), str(error)) from None
        if method.name in options:
            raise document.error((*place, name), f"{method.name} is given twice. Keep one.")
        options[method.name] = _option(document, (*place, str(name)), method, parameters)
    return tuple(options.values())


def _listed(tree: Any) -> list[Any]:
    return tree if isinstance(tree, list) else [tree]


def _own_space(document: Document, method: type[Method], written: Container[str] = ()) -> dict[str, Domain]:
    """A grid cannot list a range, and a plug-in is not refused for one that its author never wrote."""
    own = method.default_space()
    if str((document.tree.get("search") or {}).get("sampler")).lower() == "grid":
        for key in (key for key in method.implied if key not in written):
            del own[key]
            note = f"{method.name}'s {key} stays at {method.parameters[key].default:g}: give the grid a list of values."
            document.notes += (note,) * (note not in document.notes)
    return own


def _option(document: Document, place: Place, method: type[Method], tree: Any) -> Option:
    tree = {"auto": True} if is_auto(tree) else {} if tree is None else tree
    if not isinstance(tree, dict):
        raise document.error(place, f"expected auto, or parameters such as {{name: value}}, not {tree!r}.")
    own = method.default_space()
    domains = _own_space(document, method, tree) if tree.get("auto") is True else {}
    spelling = {name.lower(): name for name in method.parameters}
    named = set()
    for written, value in tree.items():
        if written == "auto" and isinstance(value, bool):
            continue
        key = written if written in method.parameters else spelling.get(str(written).lower())
        if key is None:
            advice = suggestion(written, method.parameters)
            raise document.error((*place, written), f"{method.name} has no parameter {written}. {advice}")
        if is_auto(value) and key in own:
            domains[key] = own[key]
            continue
        try:
            domains[key] = _domain(method.parameters[key], value)
        except UserError as error:
            raise document.error((*place, written), f"{key} {error}") from None
        named.add(key)
    for key in sorted(named):
        for other, allowed in method.parameters[key].when.items():
            domain = domains.get(other, Choice((method.parameters[other].default,)))
            if not any(value in domain for value in allowed):
                needed = " or ".join(map(str, allowed))
                raise document.error((*place, key), f"{key} has no effect unless {other} is {needed}. Remove it.")
    return Option(method, domains, frozenset(named), document.where(place))


def _domain(parameter: Parameter, tree: Any) -> Domain:
    if not isinstance(tree, dict):
        if tree == []:
            raise UserError("has an empty list of choices. Give at least one.")
        return Choice(tuple(dict.fromkeys(map(parameter.parse, _listed(tree)))))
    for key in tree.keys() - {"low", "high", "log", "step"}:
        raise UserError(f"has the unknown key {key} in its range. {suggestion(key, ['low', 'high', 'log', 'step'])}")
    if parameter.untyped:
        parameter = Parameter(0 if all(isinstance(value, int) for value in tree.values()) else 0.0)
    if type(parameter.default) not in (int, float) or parameter.choices:
        raise UserError("takes a value or a list of values, not a range.")
    if not {"low", "high"} <= tree.keys():
        raise UserError("needs both low and high in its range.")
    low, high = parameter.parse(tree["low"]), parameter.parse(tree["high"])
    log = Parameter(False).parse(tree.get("log", False))
    step = Parameter(parameter.default, positive=True).parse(tree["step"]) if "step" in tree else None
    if low > high:
        raise UserError(f"has low {low} above high {high}. Swap them.")
    if log and (low <= 0 or step):
        raise UserError("has a log range, which needs low above 0 and no step.")
    if step:
        if (steps := math.floor((high - low) / step + 1e-8)) > 100_000:
            raise UserError("has over 100,000 steps in its range. Use a larger step, or none.")
        high = round(low + steps * step, 12)
    return Choice((low,)) if low == high else Range(low, high, log, step)
