"""Methods made from users' torch modules and scikit-learn estimators."""

import inspect
import re
from typing import Any, ClassVar

import numpy as np
from torch import nn

from hsitune.data.image import Image, Pixels
from hsitune.errors import UserError, suggestion
from hsitune.methods.base import Method, Shape
from hsitune.methods.classical.base import Estimator
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Parameter, Range
from hsitune.methods.reducers.base import SAMPLE, SizedReducer
from hsitune.training.context import Context

SIZES = ("bands", "classes", "patch")
SCALARS = (bool, int, float, str, type(None))


class ModuleNetwork(Network):
    subject: ClassVar[type[nn.Module]]

    def build(self, shape: Shape) -> nn.Module:
        known = self.params | {"bands": shape.channels, "classes": shape.classes}
        return self.subject(**{key: known[key] for key in inspect.signature(self.subject).parameters if key in known})


def _configured(method: Any, seed: int, **extra: Any) -> Any:
    from sklearn.base import clone

    values = method.params | {"random_state": seed} | extra
    own = method.subject.get_params(deep=False)
    return clone(method.subject).set_params(**{key: value for key, value in values.items() if key in own})


class WrappedEstimator(Estimator):
    subject: ClassVar[Any]

    def make(self, seed: int) -> Any:
        return _configured(self, seed)


class WrappedTransformer(SizedReducer):
    subject: ClassVar[Any]

    def fit(self, image: Image, train: Pixels | None, context: Context) -> None:
        self.estimator_ = _configured(self, context.seed, n_components=self.n_bands).fit(image.spectra(SAMPLE // 5))

    def transform(self, spectra: np.ndarray) -> np.ndarray:
        return self.estimator_.transform(spectra)


def as_method(subject: Any, options: dict[str, Any]) -> type[Method]:
    kind = subject if isinstance(subject, type) else type(subject)
    base, defaults = _base(subject, kind)
    body: dict[str, Any] = {"__module__": kind.__module__, "__doc__": kind.__doc__}
    for key, default in defaults.items():
        if key in base.parameters:
            body[key] = default
        elif not hasattr(base, key) and key not in ("name", "subject"):
            # scikit-learn's parameters mix types, as in gamma="scale" or 0.1.
            body[key] = Parameter(default, untyped=base is not ModuleNetwork or default is None)
    if base is not subject:
        body["subject"] = subject if base is ModuleNetwork or subject is not kind else subject()
    snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", kind.__name__)
    body["name"] = str(options.get("name") or vars(kind).get("name") or snake).lower()
    if not re.fullmatch(r"[a-z][a-z0-9_]*", body["name"]) or body["name"] == "auto":
        raise UserError(f"{body['name']!r} cannot name a method. Use letters, digits and underscores.")
    method: type[Method] = type(kind.__name__, (base,), body)

    space = options.get("space", getattr(kind, "space", {}))
    settings = {key: value for key, value in options.items() if key not in ("name", "space")}
    for key in (settings.keys() | space.keys()) - method.parameters.keys() - {"min_bands", "min_patch", "citation"}:
        raise UserError(f"{method.name} has no parameter {key}. {suggestion(key, method.parameters)}")
    settings["space"] = {key: Range(**area) if isinstance(area, dict) else area for key, area in space.items()}
    if issubclass(method, Network) and "lr" not in space:
        settings |= {"space": {"lr": _around(method, settings)} | settings["space"], "implied": ("lr",)}
    return type(kind.__name__, (method,), settings | {"__module__": kind.__module__, "__doc__": kind.__doc__})


def _around(network: type[Method], settings: dict[str, Any]) -> Range:
    """From a tenth of its learning rate to ten times it, the span of most built-in networks."""
    rate = network.parameters["lr"].parse(settings.get("lr", network.parameters["lr"].default))
    return Range(rate / 10, rate * 10, log=True)


def _base(subject: Any, kind: type) -> tuple[type[Method], dict[str, Any]]:
    """The class to build on, and the subject's own parameters with their defaults."""
    if subject is kind and issubclass(kind, Method):
        return kind, {}
    if subject is kind and issubclass(kind, nn.Module):
        arguments = inspect.signature(kind).parameters.values()
        named = [each for each in arguments if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        if missing := [each.name for each in named if each.default is each.empty and each.name not in SIZES]:
            raise UserError(
                f"{kind.__name__} needs a default for {missing[0]}: hsitune fills in only {', '.join(SIZES)}."
            )
        own = {each.name: each.default for each in named if each.name not in ("bands", "classes")}
        return ModuleNetwork, {key: value for key, value in own.items() if isinstance(value, SCALARS)}
    if hasattr(kind, "get_params"):
        params = (subject() if subject is kind else subject).get_params(deep=False)
        own = {key: value for key, value in params.items() if isinstance(value, SCALARS) and value == value}
        own.pop("random_state", None)
        if hasattr(subject, "predict"):
            return WrappedEstimator, own
        if hasattr(subject, "transform") and "n_components" in params:
            return WrappedTransformer, {key: value for key, value in own.items() if key != "n_components"}
    raise UserError(
        f"Cannot register {kind.__name__}. Give a torch module's class, a scikit-learn classifier, a scikit-learn "
        "transformer with n_components, or a subclass of one of hsitune's method classes."
    )
