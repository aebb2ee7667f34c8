"""Torch's optimizers through their functional forms. Its classes import the compiler, which takes a second or two."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.nadam import nadam
from torch.optim.sgd import sgd

OPTIMIZERS = ("adam", "adamw", "nadam", "sgd")


class Optimizer:
    """With torch's default settings. A weight that has a true `no_weight_decay` attribute does not decay."""

    def __init__(self, weights: list[nn.Parameter], kind: str, weight_decay: float, momentum: float) -> None:
        self.weights, self.kind, self.momentum = weights, kind, momentum
        self.decays = [0.0 if getattr(weight, "no_weight_decay", False) else weight_decay for weight in weights]
        self.memory = [self._blank(weight) for weight in weights]

    def _blank(self, weight: Tensor) -> list[Tensor]:
        if self.kind == "sgd":
            return [torch.zeros_like(weight)]
        counters = [torch.ones(()), torch.zeros(())] if self.kind == "nadam" else [weight.new_zeros(())]
        return [torch.zeros_like(weight), torch.zeros_like(weight), *counters]

    @torch.no_grad()
    def step(self, lr: float) -> None:
        """Follows the gradients, and clears them."""
        for decay in set(self.decays):
            members = [
                (weight, weight.grad, *memory)
                for weight, own, memory in zip(self.weights, self.decays, self.memory, strict=True)
                if own == decay and weight.grad is not None
            ]
            if members:
                self._update([list(column) for column in zip(*members, strict=True)], lr=lr, weight_decay=decay)
        for weight in self.weights:
            weight.grad = None

    def _update(self, lists: list[Any], **options: Any) -> None:
        moments = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
        if self.kind == "sgd":
            options.update(foreach=True, momentum=self.momentum, dampening=0, nesterov=False, maximize=False)
            sgd(*lists, **options)
        elif self.kind == "nadam":
            options.update(moments, foreach=True, momentum_decay=4e-3)
            nadam(*lists, **options)
        else:
            options.update(moments, fused=True, maximize=False, decoupled_weight_decay=self.kind == "adamw")
            options.update(amsgrad=False, max_exp_avg_sqs=[], state_steps=lists.pop())
            adam(*lists, **options)

    @torch.no_grad()
    def load(self, memory: list[list[Tensor]]) -> None:
        for own, saved in zip(self.memory, memory, strict=True):
            for target, source in zip(own, saved, strict=True):
                target.copy_(source)
