"""AMamNet's training step against the same network in plain PyTorch: `python -m benchmarks.training_step`."""

import argparse

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import hsitune
from benchmarks.timing import seconds, training_step
from hsitune.kernels.memory import keep_freed_memory
from tests.methods.networks.plain_amamnet import PlainAMamNet

SHAPES = "10,5,32 10,13,128 20,8,64 30,9,40 103,7,33 103,7,128 200,8,64 270,5,32 270,5,33 270,13,32"


def peak_flops() -> float:
    """The better of torch's two libraries on a large float32 product."""
    side = 1536
    a, b = torch.randn(2, side, side)
    jobs = [lambda: a @ b]
    if torch.backends.mkldnn.is_available():
        packed = a.to_mkldnn()
        jobs.append(lambda: F.linear(packed, b))
    return 2 * side**3 / min(seconds(*jobs))


def step_flops(bands: int, patch: int, batch: int) -> float:
    """Of the convolutions and matrix products in their direct form, forward and backward, at the default sizes."""
    stem = bands * (81 * (27 + 125) + 2 * 9 + 9 * bands)
    mamba = 64 * 256 + 128 * (4 + 36 + 4 + 64)
    block = 2 * mamba + 64 * (192 + 2 * patch**2 + 2 * 64 + 9)
    return 3 * 2 * batch * patch**2 * (stem + 64 * bands + block)


def compare(bands: int, patch: int, batch: int, repeats: int, device: str = "cpu") -> list[float]:
    """The seconds of the plain step and of ours, from the same weights."""
    ours, plain = hsitune.create_network("amamnet", bands, 16, patch=patch), PlainAMamNet(bands, 16, patch)
    plain.load_state_dict(ours.state_dict())
    patches, labels = torch.rand(batch, bands, patch, patch).to(device), torch.randint(16, (batch,)).to(device)

    def loss(network: nn.Module) -> Tensor:
        return F.cross_entropy(network(patches), labels)

    return seconds(*(training_step(network.to(device), loss) for network in (plain, ours)), repeats=repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES.split(), help="each as BANDS,PATCH,BATCH")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=4)
    options = parser.parse_args()
    keep_freed_memory()  # as a trial's worker does; both sides gain
    torch.set_num_threads(options.threads)
    peak = peak_flops()
    print(f"Matrix-product peak on {options.threads} thread(s): {peak / 1e9:.0f} GFLOP/s\n")
    print("| Bands | Patch | Batch | Plain, ms | hsitune, ms | Gain | Share of peak |\n" + "|---" * 7 + "|")
    for shape in options.shapes:
        bands, patch, batch = map(int, shape.split(","))
        plain, ours = compare(bands, patch, batch, options.repeats)
        times = f"{plain * 1e3:.0f} | {ours * 1e3:.0f} | {plain / ours:.1f}x"
        print(f"| {bands} | {patch} | {batch} | {times} | {step_flops(bands, patch, batch) / ours / peak:.0%} |")


if __name__ == "__main__":
    main()
