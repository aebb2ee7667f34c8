"""A fitted method as bytes, without pickle: one safetensors file, with JSON in its header and estimators as skops."""

import json
from typing import Any

import numpy as np
import safetensors.numpy

from hsitune.errors import UserError
from hsitune.methods import registry
from hsitune.methods.base import Method
from hsitune.methods.plugins import PREFIX

_HEADER = "header"
_ESTIMATOR = "skops:"
_TRUSTED = ("sklearn.", PREFIX)  # beyond the types that skops trusts by itself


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
    state = header["state"]
    for name, array in arrays.items():
        state[name.removeprefix(_ESTIMATOR)] = (
            _load_estimator(array.tobytes()) if name.startswith(_ESTIMATOR) else array
        )
    method = registry.find(header["stage"], header["name"])(**header["params"] | overrides)
    method.restore(state)
    return method


def _load_estimator(content: bytes) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(data=content)
    if unknown := [name for name in types if not name.startswith(_TRUSTED)]:
        raise UserError(f"The model holds {', '.join(unknown)}, which neither scikit-learn nor its plug-ins define.")
    return skops.io.loads(content, trusted=types)
