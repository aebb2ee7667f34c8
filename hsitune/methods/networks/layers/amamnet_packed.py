"""AMamNet's forward pass on the processor kernels, with the weights of its modules. Tokens are packed batches."""

from typing import Any

from torch import Tensor, nn

from hsitune.kernels.packed.activations import gated, gelu, silu
from hsitune.kernels.packed.attention import attention
from hsitune.kernels.packed.batch_norm import batch_norm
from hsitune.kernels.packed.conv3d import conv3d
from hsitune.kernels.packed.depthwise import depthwise
from hsitune.kernels.packed.layer_norm import layer_norm
from hsitune.kernels.packed.layout import pack
from hsitune.kernels.packed.linear import linear
from hsitune.kernels.packed.pixel_mean import pixel_mean
from hsitune.kernels.packed.rotary import rotate
from hsitune.kernels.scan.on_cpu import packed_scan
from hsitune.methods.networks.layers.mamba import Mamba, rotary_angles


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
    return pixel_mean(tokens, network.dropout.p * network.dropout.training)[:samples]


def _stem(stem: Any, bands: Tensor, samples: int) -> Tensor:
    units, volume = stem.units, bands[None]
    features = batch_norm(volume, samples, units[1], factor=units[0].weight.flatten())
    features = batch_norm(conv3d(features, units[3].weight), samples, units[4])
    features = batch_norm(
        conv3d(features, units[6].weight), samples, units[7], skip=(volume, stem.skip.weight.flatten())
    )
    return batch_norm(linear(features.flatten(0, 1), stem.mixer[0].weight), samples, stem.mixer[1])


def _block(block: Any, tokens: Tensor, samples: int) -> Tensor:
    x = layer_norm(tokens, block.norm) if block.norm else tokens
    if block.qkv:
        tokens = tokens + attention(linear(x, block.qkv.weight), block.heads)
    if block.forwards:
        angles = rotary_angles(x.shape[2] * x.shape[3], len(x), x.device)
        tokens = tokens + _mamba(block.forwards, rotate(x, angles), False)
        tokens = tokens + _mamba(block.backwards, rotate(x, angles.flip(0)), True)
    if not block.fusion:
        return tokens
    mixed = normed = layer_norm(tokens, block.fusion_norm)
    for norm, conv in zip(block.fusion[::3], block.fusion[2::3], strict=True):
        mixed = _conv2d(conv, gelu(batch_norm(mixed, samples, norm, 1.0)))
    return tokens + normed + mixed


def _conv2d(conv: nn.Conv2d, x: Tensor) -> Tensor:
    return linear(x, conv.weight) if conv.groups == 1 else depthwise(x, conv.weight[:, 0], None, 1, 1)


def _mamba(mamba: Mamba, tokens: Tensor, reverse: bool) -> Tensor:
    scan, taps = mamba.scan, mamba.conv.weight
    sequence = tokens.view(*tokens.shape[:2], 1, -1, tokens.shape[4])
    x, gate = (linear(sequence, half) for half in mamba.expand.weight.chunk(2))
    x = silu(depthwise(x, taps.flip(2) if reverse else taps, mamba.conv.bias, 0, 0 if reverse else taps.shape[2] - 1))
    code, BC = linear(x, scan.select.weight).split([scan.parts[0], sum(scan.parts[1:])])
    y = packed_scan(x, linear(code, scan.step.weight, scan.step.bias), -scan.log_rates.exp(), BC, scan.skip, reverse)
    return linear(gated(y, gate), mamba.project.weight).view_as(tokens)
