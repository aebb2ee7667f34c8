"""Mapping a scene with AMamNet against a plain batched loop over its patches: `python -m benchmarks.mapping`."""

import argparse

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from benchmarks.timing import seconds
from hsitune.data.image import Image, Pixels
from hsitune.kernels.memory import keep_freed_memory
from hsitune.methods.networks.amamnet import AMamNet
from hsitune.training.context import Context
from tests.methods.networks.plain_amamnet import PlainAMamNet


@torch.inference_mode()
def plain_map(network: nn.Module, values: np.ndarray, patch: int, batch: int) -> np.ndarray:
    before, after = patch // 2, (patch - 1) // 2
    padded = F.pad(torch.from_numpy(values), (0, 0, before, after, before, after))
    windows, pixels = padded.unfold(0, patch, 1).unfold(1, patch, 1), torch.arange(values.shape[0] * values.shape[1])
    logits = [network(windows[part // values.shape[1], part % values.shape[1]]) for part in pixels.split(batch)]
    return torch.cat(logits).softmax(1).numpy()


def compare(side: int, bands: int, patch: int, batch: int) -> list[float]:
    """On a generated scene, with one briefly trained network, whose two maps must agree away from the edge."""
    rng = np.random.default_rng(0)
    image, model = Image.of(rng.random((side, side, bands))), AMamNet(patch=patch, epochs=1)
    list(model.fit(image, Pixels(*rng.integers([[side], [side], [16]], size=(3, 32))), 16, Context()))
    plain, maps = PlainAMamNet(bands, 16, patch).eval(), {}
    plain.load_state_dict(model.module.state_dict())
    rows, columns = np.indices((side, side)).reshape(2, -1)
    times = seconds(
        lambda: maps.update(plain=plain_map(plain, model.inputs(image), patch, batch)),
        lambda: maps.update(ours=model.predict(image, rows, columns)),
        repeats=1,
    )
    inner = (np.minimum(rows, columns) >= patch // 2) & (np.maximum(rows, columns) < side - patch // 2)
    np.testing.assert_allclose(maps["ours"][inner], maps["plain"][inner], atol=1e-4)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["20,9", "200,8"], help="each as BANDS,PATCH")
    parser.add_argument("--side", type=int, default=32, help="of the scene, in pixels")
    parser.add_argument("--batch", type=int, default=64, help="of the plain loop")
    options = parser.parse_args()
    keep_freed_memory()  # as a trial's worker does; both sides gain
    torch.set_num_threads(1)
    print("| Bands | Patch | Plain, pixels/s | hsitune, pixels/s | Gain |\n|---|---|---|---|---|")
    for shape in options.shapes:
        bands, patch = map(int, shape.split(","))
        plain, ours = (options.side**2 / taken for taken in compare(options.side, bands, patch, options.batch))
        print(f"| {bands} | {patch} | {plain:.0f} | {ours:.0f} | {ours / plain:.1f}x |")


if __name__ == "__main__":
    main()
