"""Hyperparameter search for hyperspectral image classification."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hsitune import offline
from hsitune.errors import UserError
from hsitune.version import VERSION

if TYPE_CHECKING:
    from hsitune.data.readers import read_scene as read_scene
    from hsitune.methods.bare_network import create_network as create_network
    from hsitune.methods.conformance import check_method as check_method
    from hsitune.methods.registry import register as register
    from hsitune.search.run import run as run
    from hsitune.tracking.loading import load as load

__version__ = VERSION

# Imported on first use: `hsitune --help` needs none of them, and the methods work without Ray or MLflow.
_HOMES = {
    "read_scene": "hsitune.data.readers",
    "create_network": "hsitune.methods.bare_network",
    "check_method": "hsitune.methods.conformance",
    "register": "hsitune.methods.registry",
    "run": "hsitune.search.run",
    "load": "hsitune.tracking.loading",
}
__all__ = ["UserError", *_HOMES]

offline.silence_telemetry()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hsitune' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
