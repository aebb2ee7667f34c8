"""The training loop of every network, classifier or not."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from hsitune.training.context import Context, Diverged
from hsitune.training.gradients import Gradients
from hsitune.training.optimizer import from_lists, make_optimizer

SCHEDULES = ("constant", "cosine", "linear", "step")
NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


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
    averaging: float = 0.0  # the share of the weights' running average that each epoch keeps
    mixed_precision: bool = False  # bfloat16, on a GPU that has it
    replays: bool = False  # whether every step runs the same operations, so that a GPU may record one and replay it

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
    Parameters that need no gradient stay frozen. With `averaging`, the module holds the average between epochs.
    """

    def __init__(
        self, module: nn.Module, loss: Callable[[Tensor], Tensor], samples: int, recipe: Recipe, context: Context
    ) -> None:
        self.module, self.samples, self.recipe, self.context = module, samples, recipe, context
        self._weights = [weight for weight in module.parameters() if weight.requires_grad]
        self.optimizer = make_optimizer(self._weights, recipe.optimizer, recipe.weight_decay, recipe.momentum)
        module.zero_grad()
        self.epoch = 0
        self._latest: dict[str, Tensor] = {}  # the weights that training goes on from, where they are averaged
        self._norms = [layer for layer in module.modules() if isinstance(layer, NORMS) and layer.momentum]
        on_gpu = context.device.startswith("cuda")
        if recipe.mixed_precision and on_gpu and torch.cuda.is_bf16_supported(including_emulation=False):
            loss = torch.autocast("cuda", torch.bfloat16, cache_enabled=False)(loss)
        self._gradients = Gradients(self._weights, loss)

    def __iter__(self) -> Iterator[float]:
        # Batches of nearly equal size: none is dropped, and none is a lone sample, which batch norm cannot take.
        batches = max(1, min(math.ceil(self.samples / self.recipe.batch_size), self.samples // 2))
        while self.epoch < self.recipe.epochs:
            average = self._exchange(self._latest) if self._latest else {}
            torch.manual_seed(self.context.seed * 100_003 + self.epoch)
            self.module.train()
            order = torch.randperm(self.samples).to(self.context.device)
            total = torch.zeros((), device=self.context.device)
            for step, batch in enumerate(order.tensor_split(batches), self.epoch * batches):
                self.context.check_time()
                # Batch norm's running statistics forget their start at once, and mostly reflect the last epoch.
                at_first, later = 1 / (step + 1), 1.5 / batches
                with _least_momentum(self._norms, min(1.0, max(at_first, later))):
                    total += self._gradients(batch, self.recipe.replays and at_first <= later)
                for group in self.optimizer.param_groups:
                    group["lr"] = self.recipe.rate(step, self.recipe.epochs * batches)
                self.optimizer.step()
            self.optimizer.zero_grad()
            self.epoch += 1
            if not math.isfinite(mean := total.item() / batches):
                raise Diverged(f"training diverged: the loss was {mean} in epoch {self.epoch}. Lower lr.")
            if self.recipe.averaging:
                self._latest = self._exchange(self._blended(average))
            yield mean

    def _blended(self, average: dict[str, Tensor]) -> dict[str, Tensor]:
        return {
            name: value.lerp(average[name], self.recipe.averaging) if average and value.is_floating_point() else value
            for name, value in self.module.state_dict().items()
        }

    def _exchange(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """Loads `weights`, and returns those that they replace."""
        before = {name: value.clone() for name, value in self.module.state_dict().items()}
        self.module.load_state_dict(weights)
        return before

    def state_dict(self) -> dict[str, Any]:
        weights = {"module": self.module.state_dict(), "latest": self._latest}
        return {"epoch": self.epoch, "optimizer": self.optimizer.state_dict(), **weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.epoch, self._latest = state["epoch"], state["latest"]
        self.module.load_state_dict(state["module"])
        if isinstance(saved := state["optimizer"], list):
            saved = from_lists(saved, self._weights, self.recipe.optimizer, self.optimizer)
        self.optimizer.load_state_dict(saved)


@contextmanager
def _least_momentum(norms: list[Any], least: float) -> Iterator[None]:
    own = {norm: norm.momentum for norm in norms if norm.momentum < least}
    for norm in own:
        norm.momentum = least
    try:
        yield
    finally:
        for norm, momentum in own.items():
            norm.momentum = momentum
