"""Training steps against plain PyTorch and torch.compile: `python -m benchmarks.network_steps [NAME ...]`.

A step is the forward pass, the backward pass and Adam, in float32, from the same weights on every side.
"""

import argparse
import copy
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import hsitune
from benchmarks.timing import seconds, training_step
from hsitune.kernels.memory import keep_freed_memory
from hsitune.methods.selectors.ssanet_bs import Decoder, SSANetBS, SSANetModule
from tests.methods.networks.plain_amamnet import PlainAMamNet
from tests.methods.networks.plain_networks import PLAIN

# Channels, patch and batch, as in each paper.
SHAPES = {
    "amamnet": (200, 8, 64),
    "ssanet_bs": (200, 7, 16),
    "hslinet": (145, 5, 32),
    "s2mamba": (200, 7, 64),
    "ssftt": (30, 13, 64),
    "spectralformer": (200, 7, 64),
}
OTHERS = {
    "hybridsn": (30, 25, 64),
    "hit": (200, 15, 64),
    "hyper_es2t": (200, 8, 64),
    "morphformer": (200, 11, 64),
    "dbctnet": (200, 9, 64),
}
CLASSES = 16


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


def forms(name: str, channels: int, patch: int) -> tuple[nn.Module, nn.Module]:
    """The plain form and ours."""
    if name == "ssanet_bs":
        plain = copy.deepcopy(ours := SSANetModule(SSANetBS(), channels))
        plain.decoder = PlainDecoder(plain.decoder)
        return plain, ours
    lidar = int(name == "hslinet")
    ours = hsitune.create_network(name, channels - lidar, CLASSES, lidar, patch=patch)
    if name == "amamnet":
        plain = PlainAMamNet(channels, CLASSES, patch)
        plain.load_state_dict(ours.state_dict())
    else:
        plain = copy.deepcopy(ours)
        plain.forward = partial(PLAIN[name], plain)
    return plain, ours


def steps(name: str, shape: tuple[int, ...], compiled: bool, device: str = "cpu") -> list[Callable[[], None]]:
    """Ours, the plain form's, that under torch.compile if it is wanted, and on a GPU that replayed as ours is."""
    channels, patch, batch = shape
    torch.manual_seed(0)
    plain, ours = (form.to(device) for form in forms(name, channels, patch))
    patches = torch.rand(batch, patch, patch, channels, device=device).permute(0, 3, 1, 2)  # as training cuts them
    if name in OTHERS:  # whose plain forms keep the channels first
        plain.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    labels = torch.arange(batch, device=device) % CLASSES
    with torch.no_grad():
        torch.testing.assert_close(ours.eval()(patches[:2]), plain.eval()(patches[:2]), rtol=1e-2, atol=1e-2)

    def loss(network: nn.Module) -> Tensor:
        output = network(patches)
        return SSANetBS().objective(patches, *output) if name == "ssanet_bs" else F.cross_entropy(output, labels)

    networks = [ours.train(), plain.train(), *([torch.compile(plain, dynamic=False)] if compiled else [])]
    made = [training_step(network, loss, replay=network is ours) for network in networks]
    return made if device == "cpu" else [*made, training_step(plain, loss, replay=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every = SHAPES | OTHERS
    parser.add_argument("names", nargs="*", default=SHAPES, help=f"of {', '.join(every)}; or NAME:CHANNELS,PATCH,BATCH")
    parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True, help="needs a C++ compiler")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    keep_freed_memory()  # as a trial's worker does; every side gains
    torch.set_num_threads(options.threads)
    print("| Network | Channels | Patch | Batch | Plain, ms | Compiled, ms | hsitune, ms | Gain |\n" + "|---" * 8 + "|")
    for given in options.names:
        name, _, sizes = given.partition(":")
        shape = tuple(map(int, sizes.split(","))) if sizes else every[name]
        ours, *rivals = seconds(*steps(name, shape, options.compile), repeats=2, at_least=1)
        times = [f"{taken * 1e3:.0f}" for taken in (*rivals, ours)]
        cells = f"`{name}`", *shape, times[0], times[1] * options.compile, times[-1], f"{min(rivals) / ours:.1f}x"
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
