"""AMamNet's forward pass on the processor kernels, with the weights of its modules. Tokens are packed batches."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn

from hsitune.kernels.activations import dropout, gelu, silu
from hsitune.kernels.attention import attention
from hsitune.kernels.batch_norm import batch_norm
from hsitune.kernels.conv3d import conv3d
from hsitune.kernels.depthwise import depthwise
from hsitune.kernels.layer_norm import layer_norm
from hsitune.kernels.linear import linear
from hsitune.kernels.packing import pack, unpack
from hsitune.kernels.scan_packed import packed_scan
from hsitune.kernels.vectors import LANES
from hsitune.methods.layers.mamba import Mamba, rotary_angles


def pooled_tokens(network: Any, patches: Tensor) -> Tensor:
    """N × B × P × P to N × D, the input of the network's head."""
    samples = len(patches)
    if hasattr(network.stem, "mixer"):
        features = _stem(network.stem, pack(patches), samples)
    else:
        features = pack(network.stem(patches))
    tokens = linear(features, network.embed.weight, network.embed.bias)
    for block in network.blocks:
        tokens = _block(block, tokens, samples)
    if network.dropout.training and network.dropout.p:
        tokens = dropout(tokens, network.dropout.p)
    return unpack(tokens.mean((2, 3), keepdim=True), samples).flatten(1)


def _stem(stem: Any, bands: Tensor, samples: int) -> Tensor:
    features = bands[None]
    for conv, norm in zip(stem.units[::3], stem.units[1::3], strict=True):
        features = batch_norm((linear if conv.kernel_size[0] == 1 else conv3d)(features, conv.weight), samples, norm)
    conv, norm, _ = stem.mixer
    # The skip path is linear up to the mixer, so it can join after it, at a ninth of the size.
    through_skip = (conv.weight.view(len(bands), -1, len(bands)) * stem.skip.weight.view(-1, 1)).sum(1)
    return batch_norm(linear(features.flatten(0, 1), conv.weight) + linear(bands, through_skip), samples, norm)


def _block(block: Any, tokens: Tensor, samples: int) -> Tensor:
    x = layer_norm(tokens, block.norm) if block.norm else tokens
    if block.qkv:
        tokens = tokens + attention(linear(x, block.qkv.weight), block.heads)
    if block.forwards:
        sequence = x.flatten(2, 3)[:, :, None]
        swapped = sequence.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)
        for mamba, reverse in ((block.forwards, False), (block.backwards, True)):
            cos, sin = _rotation(sequence.shape[3], len(x), reverse)
            tokens = tokens + _mamba(mamba, torch.addcmul(sequence * cos, swapped, sin), reverse).view_as(x)
    if not block.fusion:
        return tokens
    mixed = normed = layer_norm(tokens, block.fusion_norm)
    for norm, conv in zip(block.fusion[::3], block.fusion[2::3], strict=True):
        mixed = _conv2d(conv, gelu(batch_norm(mixed, samples, norm, 1.0)))
    return tokens + normed + mixed


def _conv2d(conv: nn.Conv2d, x: Tensor) -> Tensor:
    return linear(x, conv.weight) if conv.groups == 1 else depthwise(x, conv.weight[:, 0], None, 1, 1)


@lru_cache(16)
@torch.inference_mode(False)
def _rotation(count: int, width: int, reverse: bool) -> tuple[Tensor, Tensor]:
    """What multiplies each feature, and what multiplies the other of its pair."""
    angles = rotary_angles(count, width, torch.device("cpu")).T
    angles = torch.stack([-angles, angles], 1).reshape(width, 1, 1, count, 1).repeat(1, 1, 1, 1, LANES)
    angles = angles.flip(3) if reverse else angles
    return angles.cos(), angles.sin()


def _mamba(mamba: Mamba, tokens: Tensor, reverse: bool) -> Tensor:
    scan, taps = mamba.scan, mamba.conv.weight
    x, gate = (linear(tokens, half) for half in mamba.expand.weight.chunk(2))
    x = silu(depthwise(x, taps.flip(2) if reverse else taps, mamba.conv.bias, 0, 0 if reverse else taps.shape[2] - 1))
    code, BC = linear(x, scan.select.weight).split([scan.parts[0], sum(scan.parts[1:])])
    y = packed_scan(x, linear(code, scan.step.weight, scan.step.bias), -scan.log_rates.exp(), BC, scan.skip, reverse)
    return linear(y * silu(gate), mamba.project.weight)
