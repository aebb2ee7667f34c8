"""A search space, and the settings in it."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from hsitune.methods.base import STAGES, Method, Shape
from hsitune.methods.parameters import Choice, Domain
from hsitune.pipeline.pipeline import Params, Pipeline

# Picks a value, given a name that is unique in the space, its domain and its default.
Chooser = Callable[[str, Domain, Any], Any]


def is_fixed(domain: Domain) -> bool:
    return isinstance(domain, Choice) and len(domain.values) == 1


@dataclass(frozen=True)
class Option:
    """A method that a stage may use."""

    method: type[Method]
    domains: dict[str, Domain] = field(default_factory=dict)
    named: frozenset[str] = frozenset()  # the domains that the user wrote; the rest come from `auto`
    where: str = ""  # its place in the spec; empty if `auto` brought it in


@dataclass(frozen=True)
class Block:
    """Any option of each stage goes with any of the others'."""

    options: Mapping[str, tuple[Option, ...]]
    name: str = ""

    def only(self, option: Option) -> "Block":
        return replace(self, options={**self.options, option.method.stage: (option,)})


@dataclass(frozen=True)
class Setting:
    block: int
    params: Params  # complete: defaults included, inactive parameters left out
    problem: str | None = None  # why it cannot run
    too_wide: bool = False  # whether that is only the window
    adapted: Params = field(default_factory=dict)  # defaults that were changed to suit the data or the split
    blind: int | None = None  # as in a trial


@dataclass(frozen=True)
class Space:
    blocks: tuple[Block, ...]
    shape: Shape
    widest: int  # the window limit

    def walk(self, choose: Chooser) -> Setting:
        """The setting that a sequence of choices leads to. Only what earlier choices made active is asked for."""

        def pick(name: str, domain: Domain, default: Any) -> Any:
            return domain.extremes[0] if is_fixed(domain) else choose(name, domain, default)

        block = pick("block", Choice(tuple(range(len(self.blocks)))), 0)
        prefix = f"{block}/" if len(self.blocks) > 1 else ""
        params: Params = {}
        for stage in STAGES:
            options = {option.method.name: option for option in self.blocks[block].options[stage]}
            params[stage] = name = pick(prefix + stage, Choice(tuple(options)), next(iter(options)))
            values: dict[str, Any] = {}
            for key, parameter in options[name].method.parameters.items():
                if not parameter.active(values):
                    continue
                values[key] = parameter.default
                if domain := options[name].domains.get(key):
                    values[key] = pick(f"{prefix}{stage}.{name}.{key}", domain, parameter.default)
                    params[f"{stage}.{key}"] = values[key]
        return self.complete(block, params)

    def complete(self, block: int, chosen: Params) -> Setting:
        """Fill in the defaults, narrowed where the data or the window limit demands it."""
        pipeline = Pipeline.of(chosen)
        adapted: Params = {}

        def adapt(method: Method, changes: dict[str, Any]) -> bool:
            free = {key: value for key, value in changes.items() if f"{method.stage}.{key}" not in chosen}
            free = {key: value for key, value in free.items() if getattr(method, key) != value}
            vars(method).update(free)
            adapted.update({f"{method.stage}.{key}": value for key, value in free.items()})
            return bool(free)

        for method, given in pipeline.inputs(self.shape):
            adapt(method, method.defaults_for(given))
        while pipeline.window > self.widest:
            widest_first = sorted(pipeline.stages, key=lambda method: -method.window)
            if not any(adapt(method, changes) for method in widest_first for changes in method.narrower()):
                break
        problem = pipeline.problem(self.shape)
        if too_wide := not problem and pipeline.window > self.widest:
            problem = f"its window (patch plus filter) is {pipeline.window} pixels wide, and {self.widest} is the limit"
        return Setting(block, pipeline.params, problem, too_wide, adapted)

    def choices(self, block: int, params: Params) -> dict[str, tuple[Domain, Any]]:
        """The choices that lead to a setting, with their domains."""
        made = {}

        def recall(name: str, domain: Domain, default: Any) -> Any:
            stage, *rest = name.rpartition("/")[2].split(".")
            made[name] = domain, block if name == "block" else params[".".join([stage, *rest[1:]])]
            return made[name][1]

        self.walk(recall)
        return made

    def draw(self, rng: random.Random, defaults: bool = False) -> Setting:
        """At random; with `defaults`, only where a domain does not admit the default."""
        return self.walk(lambda _, domain, default: default if defaults and default in domain else domain.draw(rng))

    def starts(self, rng: random.Random) -> Iterator[Setting]:
        """Settings in which every method appears once, with its defaults where the space admits them."""
        for index, block in enumerate(self.blocks):
            for turn in range(max(map(len, block.options.values()))):
                options = {stage: (listed[turn % len(listed)],) for stage, listed in block.options.items()}
                setting = replace(self, blocks=(Block(options),)).draw(rng, defaults=True)
                yield replace(setting, block=index)

    def domains(self) -> Iterator[tuple[Option, str, Domain]]:
        for block in self.blocks:
            for options in block.options.values():
                yield from ((option, key, domain) for option in options for key, domain in option.domains.items())

    @property
    def fixed(self) -> frozenset[tuple[str, str, str]]:
        """The stage, method and name of each parameter to which the user gave one value wherever its method appears."""
        options = [option for block in self.blocks for listed in block.options.values() for option in listed]
        return frozenset(
            (option.method.stage, option.method.name, key)
            for option, key, domain in self.domains()
            if key in option.named
            and is_fixed(domain)
            and all(other.domains.get(key) == domain for other in options if other.method is option.method)
        )

    @property
    def finite(self) -> bool:
        return all(domain.values for _, _, domain in self.domains())

    def grid(self) -> Iterator[Setting]:
        """Every setting of a finite space."""
        counters: list[list[int]] = []  # for each choice on the current path: the index taken, and how many there are
        depth = 0

        def count(name: str, domain: Domain, default: Any) -> Any:
            nonlocal depth
            values = domain.values or ()
            if depth == len(counters):
                counters.append([0, len(values)])
            depth += 1
            return values[counters[depth - 1][0]]

        while True:
            depth = 0
            yield self.walk(count)
            while counters and counters[-1][0] + 1 == counters[-1][1]:
                counters.pop()
            if not counters:
                return
            counters[-1][0] += 1
