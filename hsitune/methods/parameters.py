"""A method's parameters: the values that they allow, and the domains over which they are searched."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hsitune.errors import UserError, suggestion


@dataclass(frozen=True)
class Parameter:
    default: Any  # its type is the parameter's: bool, int, float or str
    help: str = ""
    low: float | None = None
    high: float | None = None
    positive: bool = False
    choices: tuple[Any, ...] | None = None
    when: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    untyped: bool = False  # it takes any single value

    def parse(self, value: Any) -> Any:
        """The value in the parameter's own type. A refusal's message continues a sentence about the parameter."""
        kind = type(self.default)
        if self.untyped:
            if isinstance(value, list | dict):
                raise UserError(f"must be a single value, not {value!r}.")
            return value
        if kind is bool:
            words = {"on": True, "yes": True, "off": False, "no": False}
            value = words.get(value.lower(), value) if isinstance(value, str) else value
            if not isinstance(value, bool):
                raise UserError(f"must be true or false, not {value!r}.")
        elif kind is str:
            if not isinstance(value, str):
                raise UserError(f"must be a name, not {value!r}. {suggestion(value, self.choices or [self.default])}")
            value = value.lower() if self.choices and value not in self.choices else str(value)
        else:
            value = self._number(value, kind)
        if self.choices and value not in self.choices:
            raise UserError(f"cannot be {value!r}. {suggestion(value, map(str, self.choices))}")
        return value

    def _number(self, value: Any, kind: type) -> Any:
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < math.inf:
            raise UserError(f"must be a number, not {value!r}.")
        if kind is int and value != int(value):
            raise UserError(f"must be a whole number, not {value!r}.")
        if self.positive and value <= 0:
            raise UserError(f"must be above 0, not {value!r}.")
        if self.low is not None and value < self.low:
            raise UserError(f"must be at least {self.low}, not {value!r}.")
        if self.high is not None and value > self.high:
            raise UserError(f"must be at most {self.high}, not {value!r}.")
        return kind(value)

    def active(self, values: Mapping[str, Any]) -> bool:
        return all(values.get(name) in allowed for name, allowed in self.when.items())


def param(
    default: Any,
    help: str = "",
    *,
    low: float | None = None,
    high: float | None = None,
    positive: bool = False,
    choices: Sequence[Any] | None = None,
    when: Mapping[str, tuple[Any, ...]] | None = None,
) -> Any:
    """Declare a parameter in a method's class body. With `when`, it counts only if earlier ones have those values."""
    return Parameter(default, help, low, high, positive, tuple(choices) if choices else None, when or {})


@dataclass(frozen=True)
class Choice:
    """One of some values. A fixed parameter is a choice of one."""

    values: tuple[Any, ...]

    def __contains__(self, value: Any) -> bool:
        return value in self.values

    def __str__(self) -> str:
        return str(self.values[0]) if len(self.values) == 1 else f"[{', '.join(map(str, self.values))}]"

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.values

    def draw(self, rng: random.Random) -> Any:
        return rng.choice(self.values)


@dataclass(frozen=True)
class Range:
    """From `low` to `high`, both included; whole numbers if `low` is an int."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __contains__(self, value: Any) -> bool:
        if not isinstance(value, int | float):
            return False
        steps = (value - self.low) / self.step if self.step else 0
        return self.low <= value <= self.high and math.isclose(steps, round(steps), abs_tol=1e-8)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}" + (" (log)" if self.log else f" by {self.step:g}" if self.step else "")

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.low, self.high

    @property
    def values(self) -> Sequence[Any] | None:
        """Every value, unless the range is continuous."""
        if self.whole:
            return range(int(self.low), int(self.high) + 1, int(self.step or 1))
        if not self.step:
            return None
        return [round(self.low + n * self.step, 12) for n in range(int((self.high - self.low) / self.step + 1e-8) + 1)]

    def draw(self, rng: random.Random) -> Any:
        if self.log:
            value = min(max(math.exp(rng.uniform(math.log(self.low), math.log(self.high))), self.low), self.high)
            return round(value) if self.whole else value
        return rng.choice(values) if (values := self.values) else rng.uniform(self.low, self.high)


Domain = Choice | Range
