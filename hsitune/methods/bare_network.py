"""A network's module, for a user's own training code."""

from typing import Any

from torch import nn

from hsitune.errors import UserError
from hsitune.methods import registry
from hsitune.methods.base import Shape
from hsitune.methods.networks.base import Network


def create_network(name: str, bands: int, classes: int, lidar: int | None = None, **params: Any) -> nn.Module:
    """The module that trials train. It takes N × (bands + lidar) × patch × patch and returns logits."""
    method = registry.find("model", name)(**params)
    if not isinstance(method, Network):
        raise UserError(f"{name} is not a network. `hsitune methods` lists those that are.")
    shape = Shape(bands, classes, method.usual_lidar if lidar is None else lidar)
    method = type(method)(**method.defaults_for(shape) | params)
    if problem := method.problem(shape):
        raise UserError(f"{problem}.")
    return method.build(method.taken(shape))
