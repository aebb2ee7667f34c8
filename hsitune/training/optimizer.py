"""Torch's optimizers by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn, optim

OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "adam": partial(optim.Adam, fused=True),
    "adamw": partial(optim.AdamW, fused=True),
    "nadam": partial(optim.NAdam, foreach=True),
    "sgd": partial(optim.SGD, foreach=True),
}


def make_optimizer(weights: list[nn.Parameter], kind: str, weight_decay: float, momentum: float) -> optim.Optimizer:
    """A weight that has a true `no_weight_decay` attribute does not decay."""
    groups: dict[float, list[nn.Parameter]] = {}
    for weight in weights:
        groups.setdefault(0.0 if getattr(weight, "no_weight_decay", False) else weight_decay, []).append(weight)
    options = {"momentum": momentum} if kind == "sgd" else {}
    return OPTIMIZERS[kind]([{"params": part, "weight_decay": decay} for decay, part in groups.items()], **options)


def from_lists(
    saved: list[list[Tensor]], weights: list[nn.Parameter], kind: str, optimizer: optim.Optimizer
) -> dict[str, Any]:
    """The optimizer's state dict, from a checkpoint of format 1, which has a list of tensors for each weight."""
    counters = ("mu_product", "step") if kind == "nadam" else ("step",)
    names = ("momentum_buffer",) if kind == "sgd" else ("exp_avg", "exp_avg_sq", *counters)
    states = {weight: dict(zip(names, own, strict=True)) for weight, own in zip(weights, saved, strict=True)}
    grouped = [states[weight] for group in optimizer.param_groups for weight in group["params"]]
    return optimizer.state_dict() | {"state": dict(enumerate(grouped))}
