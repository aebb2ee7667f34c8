"""What every method has in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from hsitune.errors import UserError, suggestion
from hsitune.methods.parameters import Choice, Domain, Parameter, Range

STAGES = ("reduce", "filter", "model")


@dataclass(frozen=True)
class Shape:
    """The sizes of what a stage receives."""

    bands: int
    classes: int
    lidar: int = 0  # channels, which follow the bands
    samples: int = 10**9  # the fewest labelled pixels that it will be fitted on
    pixels: int = 1  # in the image that trials hold

    @property
    def channels(self) -> int:
        return self.bands + self.lidar


class Method:
    """The constructor only stores parameters; fitting learns, and learned attributes end in `_`.

    Declare a parameter with `param(...)`. Assign a plain value to give an inherited one another default.
    The docstring's first line describes the method in `hsitune methods`.
    """

    name: ClassVar[str]
    stage: ClassVar[str]
    citation: ClassVar[str] = ""
    space: ClassVar[Mapping[str, Range | Sequence[Any]]] = {}  # what `auto` searches
    implied: ClassVar[tuple[str, ...]] = ()  # those of `space` that hsitune added to a plug-in's own
    min_bands: ClassVar[int] = 1
    uses_gpu: ClassVar[bool] = False
    costly: ClassVar[bool] = False  # on a CPU, a trial takes as long as a hundred others
    parameters: ClassVar[dict[str, Parameter]] = {}

    def __init_subclass__(cls) -> None:
        cls.parameters = {}
        for base in reversed(cls.__bases__):
            cls.parameters |= getattr(base, "parameters", {})
        for name, value in vars(cls).items():
            if isinstance(value, Parameter):
                if name not in cls.parameters and any(hasattr(base, name) for base in cls.__bases__):
                    raise UserError(f"{cls.__name__}'s parameter {name} hides an attribute of its base. Rename it.")
                cls.parameters[name] = value
            elif name in cls.parameters:
                cls.parameters[name] = replace(cls.parameters[name], default=cls.parameters[name].parse(value))

    def __init__(self, **values: Any) -> None:
        for name in values.keys() - self.parameters.keys():
            raise UserError(f"{self.name} has no parameter {name}. {suggestion(name, self.parameters)}")
        for name, parameter in self.parameters.items():
            try:
                setattr(self, name, parameter.parse(values[name]) if name in values else parameter.default)
            except UserError as error:
                raise UserError(f"{self.name}'s {name} {error}") from None

    @classmethod
    def default_space(cls) -> dict[str, Domain]:
        return {name: area if isinstance(area, Range) else Choice(tuple(area)) for name, area in cls.space.items()}

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that count in this setting."""
        values: dict[str, Any] = {}
        for name, parameter in self.parameters.items():
            if parameter.active(values):
                values[name] = getattr(self, name)
        return values

    def problem(self, shape: Shape) -> str | None:
        """Why this setting cannot run on such data, if it cannot. Quick: it is asked of every proposal."""
        if shape.bands < self.min_bands:
            return f"{self.name} needs at least {self.min_bands} bands, and would get {shape.bands}"
        return None

    def defaults_for(self, shape: Shape) -> dict[str, Any]:
        """Defaults that must differ on such data, such as no more components than there are bands."""
        return {}

    @property
    def window(self) -> int:
        """The width of the square of pixels on which one output pixel depends."""
        return 1

    def narrower(self) -> list[dict[str, Any]]:
        """Changes, best first, that each make the window a little smaller."""
        return []

    def state(self) -> dict[str, Any]:
        """What was learned: arrays, plain JSON values and scikit-learn estimators."""
        return {name: value for name, value in vars(self).items() if name.endswith("_") and not name.startswith("_")}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
