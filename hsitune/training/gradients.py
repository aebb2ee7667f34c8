"""A batch's forward and backward pass.

On a GPU a small network spends its step in launching hundreds of kernels. A CUDA graph launches them as one.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

WARM_UPS = 2  # passes at a batch size before it is recorded, in which libraries pick and compile their kernels


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    batch: Tensor  # that it reads
    loss: Tensor  # that it writes, as it does the gradients
    gradients: list[Tensor | None]


class Gradients:
    """A call leaves the gradients of `loss(batch)` on the weights, and returns that loss. Both last until the next."""

    def __init__(self, weights: list[nn.Parameter], loss: Callable[[Tensor], Tensor]) -> None:
        self.weights, self.loss = weights, loss
        self._passes: Counter[int] = Counter()
        self._recordings: dict[int, _Recording] = {}

    def __call__(self, batch: Tensor, replay: bool) -> Tensor:
        """`replay` promises that from here on Python would ask for the same operations at each batch size."""
        self._passes[size := len(batch)] += 1
        if not (replay and batch.is_cuda and self._passes[size] > WARM_UPS):
            return self._afresh(batch)
        if size not in self._recordings:
            self._recordings[size] = self._record(batch.clone())
        recording = self._recordings[size]
        recording.batch.copy_(batch)
        recording.graph.replay()
        for weight, gradient in zip(self.weights, recording.gradients, strict=True):
            weight.grad = gradient
        return recording.loss

    def _afresh(self, batch: Tensor) -> Tensor:
        for weight in self.weights:
            weight.grad = None
        (loss := self.loss(batch)).backward()
        return loss.detach()

    def _record(self, batch: Tensor) -> _Recording:
        pool = next((each.graph.pool() for each in self._recordings.values()), None)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool, capture_error_mode="thread_local"):
            loss = self._afresh(batch)
        return _Recording(graph, batch, loss, [weight.grad for weight in self.weights])
