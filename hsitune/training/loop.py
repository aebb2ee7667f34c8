"""The training loop of every network, classifier or not."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hsitune.training.context import Context

OPTIMIZERS = ("adam", "adamw", "nadam", "sgd")
SCHEDULES = ("constant", "cosine", "linear", "step")


class Diverged(ArithmeticError):
    """The loss or the output stopped being finite."""


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    lr: float
    optimizer: str = "adam"
    weight_decay: float = 0.0
    momentum: float = 0.0  # SGD only
    schedule: str = "constant"
    warmup: float = 0.0  # the share of the run over which the rate rises from zero
    decay: float = 0.9  # `step` multiplies the rate by this after each of `decay_steps` equal parts of the run
    decay_steps: int = 10

    def rate(self, step: int, steps: int) -> float:
        rising = self.warmup * steps
        if step + 1 <= rising:
            return self.lr * (step + 1) / rising
        progress = max(0.0, step - rising) / (steps - rising)
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * progress)) / 2
        if self.schedule == "linear":
            return self.lr * (1 - progress)
        if self.schedule == "step":
            return self.lr * self.decay ** int(progress * self.decay_steps)
        return self.lr


class Training:
    """Minimises `loss(indices of a batch)` over `samples` samples. Iterating trains, and yields each epoch's loss.

    Every epoch seeds itself, so a run is the same whether it is validated between epochs, or stopped and resumed.
    Parameters that need no gradient stay frozen.
    """

    def __init__(
        self, module: nn.Module, loss: Callable[[Tensor], Tensor], samples: int, recipe: Recipe, context: Context
    ) -> None:
        self.module, self.loss, self.samples, self.recipe, self.context = module, loss, samples, recipe, context
        self.optimizer = _optimizer([weight for weight in module.parameters() if weight.requires_grad], recipe)
        self.epoch = 0

    def __iter__(self) -> Iterator[float]:
        # Batches of nearly equal size: none is dropped, and none is a lone sample, which batch norm cannot take.
        batches = max(1, min(math.ceil(self.samples / self.recipe.batch_size), self.samples // 2))
        while self.epoch < self.recipe.epochs:
            torch.manual_seed(self.context.seed * 100_003 + self.epoch)
            self.module.train()
            order = torch.randperm(self.samples).to(self.context.device)
            total = torch.zeros((), device=self.context.device)
            for number, batch in enumerate(order.tensor_split(batches)):
                self.context.check_time()
                for group in self.optimizer.param_groups:
                    group["lr"] = self.recipe.rate(self.epoch * batches + number, self.recipe.epochs * batches)
                self.optimizer.zero_grad()
                loss = self.loss(batch)
                loss.backward()
                self.optimizer.step()
                total += loss.detach()
            self.epoch += 1
            if not math.isfinite(mean := total.item() / batches):
                raise Diverged(f"training diverged: the loss was {mean} in epoch {self.epoch}. Lower lr.")
            yield mean

    def state_dict(self) -> dict[str, Any]:
        return {"epoch": self.epoch, "module": self.module.state_dict(), "optimizer": self.optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch = state["epoch"]
        self.module.load_state_dict(state["module"])
        self.optimizer.load_state_dict(state["optimizer"])


def _optimizer(weights: list[nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    decays = {True: 0.0, False: recipe.weight_decay}
    groups = [
        {"params": members, "weight_decay": decay}
        for exempt, decay in decays.items()
        if (members := [weight for weight in weights if getattr(weight, "no_weight_decay", False) == exempt])
    ]
    if recipe.optimizer == "sgd":
        return torch.optim.SGD(groups, recipe.lr, momentum=recipe.momentum, foreach=True)
    if recipe.optimizer == "nadam":
        return torch.optim.NAdam(groups, recipe.lr, foreach=True)
    return (torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam)(groups, recipe.lr, fused=True)
