"""A fitted method as bytes, without pickle: one safetensors file, with JSON in its header and estimators as skops."""

import json
import pkgutil
from typing import Any

import numpy as np
import safetensors.numpy

from hsitune.errors import UserError
from hsitune.methods import registry
from hsitune.methods.base import Method
from hsitune.methods.plugins import PREFIX, active

_HEADER = "header"
_ESTIMATOR = "skops:"
_NO_ESTIMATORS = ("sklearn.datasets", "sklearn.externals", "sklearn.utils")  # their classes touch files and the network


def dump_method(method: Method) -> bytes:
    arrays, plain = {}, {}
    for name, value in method.state().items():
        if isinstance(value, np.ndarray):
            arrays[name] = np.asarray(value, order="C")
        elif hasattr(value, "get_params"):
            import skops.io

            arrays[_ESTIMATOR + name] = np.frombuffer(skops.io.dumps(value), np.uint8)
        else:
            plain[name] = value.item() if isinstance(value, np.generic) else value
    header = {"stage": method.stage, "name": method.name, "params": method.params, "state": plain}
    return safetensors.numpy.save(arrays | {_HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)})


def load_method(content: bytes, **overrides: Any) -> Any:
    """The fitted method. `overrides` are parameters that its fit did not depend on."""
    arrays = safetensors.numpy.load(content)
    header = json.loads(arrays.pop(_HEADER).tobytes())
    state, kind = header["state"], registry.find(header["stage"], header["name"])
    plugged_in = kind in active.values()
    for name, array in arrays.items():
        state[name.removeprefix(_ESTIMATOR)] = (
            _load_estimator(array.tobytes(), plugged_in) if name.startswith(_ESTIMATOR) else array
        )
    method = kind(**header["params"] | overrides)
    method.restore(state)
    return method


def _load_estimator(content: bytes, plugged_in: bool) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(data=content)
    if unknown := [name for name in types if not _trusted(name, plugged_in)]:
        raise UserError(f"The model holds {', '.join(unknown)}, which is no part of an estimator, and is not loaded.")
    return skops.io.loads(content, trusted=types)


def _trusted(name: str, plugged_in: bool) -> bool:
    """Beyond what skops trusts by itself. A plug-in's code has run already, so its estimator may hold more."""
    if plugged_in:
        return name.startswith(("sklearn.", PREFIX))
    if not name.startswith("sklearn.") or name.startswith(_NO_ESTIMATORS):
        return False
    found = pkgutil.resolve_name(name)  # a module's names include all that it imports
    return isinstance(found, type) and f"{found.__module__}.{found.__name__}" == name
