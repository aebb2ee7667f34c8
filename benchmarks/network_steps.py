"""CPU seconds of one training step of each network, on one thread: python -m benchmarks.network_steps [NAME ...]

A step is the forward pass, the backward pass and Adam, on 64 patches of the default size and 16 classes.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import hsitune
from hsitune.methods import registry
from tests.methods.networks.plain_networks import PLAIN

NAMES = "ablstm hybridsn spectralformer hit ssftt hyper_es2t morphformer smesc dbctnet hsimamba s2mamba cnn lstm"
REDUCED = ("hybridsn", "ssftt", "cnn", "lstm")  # made for 30 components; the others get Indian Pines's 200 bands
BATCH, CLASSES, REPEATS = 64, 16, 2


def step_seconds(module: nn.Module, forward: Callable[[Tensor], Tensor], patches: Tensor) -> float:
    """The best of some steps, after one that warms up."""
    optimizer, labels = torch.optim.Adam(module.parameters(), 1e-5, fused=True), torch.arange(BATCH) % CLASSES
    times = []
    for _ in range(1 + REPEATS):
        start = time.process_time()
        optimizer.zero_grad()
        F.cross_entropy(forward(patches), labels).backward()
        optimizer.step()
        times.append(time.process_time() - start)
    return min(times[1:])


def main() -> None:
    torch.set_num_threads(1)
    print("| Network | Bands | Patch | Parameters | Step | Plain form | Gain |\n|---|---|---|---|---|---|---|")
    for name in sys.argv[1:] or NAMES.split():
        bands, side = 30 if name in REDUCED else 200, registry.find("model", name)().window
        module = hsitune.create_network(name, bands=bands, classes=CLASSES)
        patches = torch.rand(BATCH, side, side, bands).permute(0, 3, 1, 2)  # as training cuts them
        fast, against = step_seconds(module, module, patches), " | "
        if name in PLAIN:
            plain = step_seconds(module, partial(PLAIN[name], module), patches.contiguous())
            against = f"{plain:.2f} | {plain / fast:.1f}×"
        size = sum(weight.numel() for weight in module.parameters())
        print(f"| `{name}` | {bands} | {side} | {size:,} | {fast:.2f} | {against} |", flush=True)


if __name__ == "__main__":
    main()
