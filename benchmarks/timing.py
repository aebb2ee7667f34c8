"""Timing two forms of one job side by side."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

from hsitune.training.gradients import Gradients


def seconds(*jobs: Callable[[], object], repeats: int = 3, at_least: float = 0) -> list[float]:
    """Each job's best time after a warm-up. Its runs follow one another, as a training loop's steps do.

    It is repeated for `at_least` seconds. On one processor thread it is CPU time, and otherwise wall time.
    """
    on_gpu = torch.cuda.is_initialized()
    clock = time.process_time if torch.get_num_threads() == 1 and not on_gpu else time.perf_counter
    times: list[list[float]] = [[] for _ in jobs]
    for job, taken in zip(jobs, times, strict=True):
        while len(taken) <= repeats or sum(taken[1:]) < at_least:
            start = clock()
            job()
            if on_gpu:
                torch.cuda.synchronize()
            taken.append(clock() - start)
    return [min(taken[1:]) for taken in times]


def training_step(network: nn.Module, loss: Callable[[nn.Module], Tensor], replay: bool) -> Callable[[], None]:
    """Forward, backward and an update by torch's fused Adam. A GPU may `replay` the first two, as in training."""
    optimizer = torch.optim.Adam(weights := list(network.parameters()), 1e-4, fused=True)
    gradients, batch = Gradients(weights, lambda _: loss(network)), weights[0].new_zeros(1)

    def step() -> None:
        gradients(batch, replay)
        optimizer.step()

    return step
