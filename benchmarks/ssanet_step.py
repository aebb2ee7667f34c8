"""SSANet-BS's training step against the same network in plain PyTorch: `python -m benchmarks.ssanet_step`."""

import argparse
import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.timing import seconds, training_step
from hsitune.kernels.memory import keep_freed_memory
from hsitune.methods.selectors.ssanet_bs import Decoder, SSANetBS, SSANetModule


class PlainDecoder(nn.Module):
    """The decoder's own torch layers, channels-last and with the bands as their last axis."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self.layers = decoder
        for weight in decoder.parameters():
            if weight.ndim == 5:
                weight.data = weight.data.permute(0, 1, 3, 4, 2).clone(memory_format=torch.channels_last_3d)

    def forward(self, tiles: Tensor) -> Tensor:
        volume = tiles.permute(0, 2, 3, 1)[:, None]
        features = torch.cat([scale(volume) for scale in self.layers.scales], 1)
        pooled = F.max_pool3d(features.contiguous(memory_format=torch.channels_last_3d), 3, 1, 1)
        return self.layers.output(self.layers.narrow(pooled))[:, 0].permute(0, 3, 1, 2)


def compare(width: int, repeats: int) -> list[float]:
    """At Indian Pines's 200 bands, with the paper's tiles and batch."""
    design, tiles = SSANetBS(width=width), torch.randn(16, 7, 7, 200).permute(0, 3, 1, 2)
    ours = SSANetModule(design, 200)
    plain = copy.deepcopy(ours)
    plain.decoder = PlainDecoder(plain.decoder)
    with torch.no_grad():
        torch.testing.assert_close(ours(tiles[:2]), plain(tiles[:2]), rtol=1e-2, atol=1e-2)
    steps = (training_step(module, lambda module: design.objective(tiles, *module(tiles))) for module in (plain, ours))
    return seconds(*steps, repeats=repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("widths", nargs="*", type=int, default=[64, 4])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    keep_freed_memory()  # as a trial's worker does; both sides gain
    torch.set_num_threads(1)
    print("| Decoder width | Plain, ms | hsitune, ms | Gain |\n|---|---|---|---|")
    for width in options.widths:
        plain, ours = compare(width, options.repeats)
        print(f"| {width} | {plain * 1e3:.0f} | {ours * 1e3:.0f} | {plain / ours:.1f}x |")


if __name__ == "__main__":
    main()
