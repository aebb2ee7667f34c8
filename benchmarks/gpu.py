"""The CUDA tests and benchmarks: `python -m benchmarks.gpu`, in a checkout.

It needs only torch, Numba, SciPy and scikit-learn, and exits with 1 if a test fails or a target is missed.
"""

import argparse
import os
import sys
import time
import unittest

import numpy as np
import torch

from benchmarks.network_steps import SHAPES, steps
from benchmarks.timing import seconds
from hsitune.data.image import Image, Pixels
from hsitune.kernels.scan.selective import gpu_scan
from hsitune.methods.networks.amamnet import AMamNet
from hsitune.training.context import Context

LEAST_GAIN, PAPER_SECONDS = 3, 32.65


def paper_recipe(device: str, epochs: int, mixed: bool) -> float:
    """Seconds to train on generated data of Indian Pines's shape, with as many pixels as the paper's split."""
    rng = np.random.default_rng(0)
    image, train = Image.of(rng.random((145, 145, 200))), Pixels(*rng.integers([[145], [145], [16]], size=(3, 695)))
    start = time.perf_counter()
    list(AMamNet(epochs=epochs, mixed_precision=mixed).fit(image, train, 16, Context(device=device)))
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="try this script briefly on the processor")
    rehearse = parser.parse_args().rehearse
    if not rehearse and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    device = os.environ["HSITUNE_TEST_DEVICE"] = "cpu" if rehearse else "cuda"
    suite = unittest.defaultTestLoader.loadTestsFromName("tests.gpu.test_cuda")
    passed = unittest.TextTestRunner(verbosity=2).run(suite).wasSuccessful()
    if not rehearse:
        print(f"{torch.cuda.get_device_name()}, with {gpu_scan(torch.device('cuda', 0)).__name__}")
    met, epochs = [], 1 if rehearse else AMamNet.epochs
    print("| Network | Channels | Plain, ms | Plain and replayed, ms | hsitune, ms | Gain over plain |")
    for name, shape in [("amamnet", (20, 8, 64)), *(() if rehearse else SHAPES.items())]:
        ours, *rivals = seconds(*steps(name, shape, False, device), repeats=1 if rehearse else 20)
        times = " | ".join(f"{taken * 1e3:.1f}" for taken in (*rivals, ours))
        print(f"| `{name}` | {shape[0]} | {times} | {rivals[0] / ours:.1f}x |", flush=True)
        met.append(name != "amamnet" or rivals[0] / ours >= LEAST_GAIN)
    for mixed in (False,) if rehearse else (False, True):
        taken = paper_recipe(device, epochs, mixed)
        print(f"Paper's recipe, {epochs} epochs, mixed_precision {mixed}: {taken:.1f} s (target {PAPER_SECONDS} s)")
        met.append(mixed or taken < PAPER_SECONDS)
    return 0 if passed and (rehearse or all(met)) else 1


if __name__ == "__main__":
    sys.exit(main())
