"""Networks written the obvious way, in stock torch layers, on the weights of the fast ones.

They are the reference for values and gradients in the tests, and the baseline of `benchmarks/network_steps.py`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from hsitune.kernels.morphology import reference_dilate
from hsitune.methods.networks.layers.stochastic_depth import add_branch
from hsitune.methods.networks.layers.transformer import attend
from hsitune.methods.networks.layers.volumes import as_volume, merge_bands
from tests.methods.networks.plain_amamnet import scan


def pointwise(layer: Any, maps: Tensor) -> Tensor:
    return F.conv2d(maps, layer.weight[..., None, None], layer.bias)


def volume_norm(layer: Any, volume: Tensor) -> Tensor:
    return F.batch_norm(volume, layer.running_mean, layer.running_var, layer.weight, layer.bias, layer.training)


def bands_first(kernel: Tensor) -> Tensor:
    return kernel.movedim(-1, -3)


def tokens_of(maps: Tensor) -> Tensor:
    return maps.flatten(2).mT


def map_of(tokens: Tensor) -> Tensor:
    return tokens.mT.unflatten(2, (round(tokens.shape[1] ** 0.5), -1)).contiguous()


def hit(net: Any, patches: Tensor) -> Tensor:
    x = patches[:, None]
    for conv in net.stem:
        blend = (conv.choice(x.mean((2, 3, 4))) / 4).softmax(1)
        gated = x * conv.gate(x.mean((3, 4)))[..., None, None]
        kernels = torch.einsum("nk,k...->n...", blend, bands_first(conv.kernels)).flatten(0, 1)
        x = F.conv3d(gated.flatten(0, 1)[None], kernels, None, conv.stride[::-1], 1, groups=len(x))
        x = x[0].unflatten(0, (len(patches), -1))
    tokens = tokens_of(x.transpose(1, 2).flatten(1, 2))
    for block in net.early:
        tokens = _hit_block(block, tokens)
    tokens = tokens_of(net.halve(map_of(tokens)))
    for block in net.late:
        tokens = _hit_block(block, tokens)
    return net.head(net.norm(tokens).mean(1))


def _hit_block(block: Any, tokens: Tensor) -> Tensor:
    def mix(tokens: Tensor) -> Tensor:
        maps = map_of(block.norm(tokens))
        paths = block.across(maps), block.down(maps), pointwise(block.features, maps)
        weights = block.scores((paths[0] + paths[1] + paths[2]).mean((2, 3))).unflatten(1, (3, -1, 1, 1))
        first, second, third = weights.softmax(1).unbind(1)
        return block.project(tokens_of(paths[0] * first + paths[1] * second + paths[2] * third))

    drop = block.drop * block.training
    return add_branch(add_branch(tokens, mix, drop), block.perceptron, drop)


def hyper_es2t(net: Any, maps: Tensor) -> Tensor:
    for stage in net.stages:
        maps = F.gelu(stage.enter_norm(pointwise(stage.enter, maps)))
        maps = maps + stage.local(maps)
        x = stage.norm(tokens_of(maps))
        k, v = stage.spatial_kv(tokens_of(F.avg_pool2d(map_of(x), 2, ceil_mode=True))).chunk(2, -1)
        spatial = stage.spatial_out(attend(stage.spatial_q(x), k, v, stage.heads))
        q, k, v = stage.spectral_qkv(x).mT.unflatten(1, (3, stage.heads, -1)).unbind(1)
        spectral = stage.spectral_out(((q @ k.mT / maps.shape[2]).softmax(-1) @ v).flatten(1, 2).mT)
        both = F.gelu(stage.merge_norm(pointwise(stage.merge, map_of(torch.cat([spatial, spectral], 2)))))
        tokens = tokens_of(maps + both * stage.gate(both.mean((2, 3)))[..., None, None])
        maps = map_of(tokens + stage.narrow(stage.widen(tokens)))
    return net.head(maps.mean((2, 3)))


def morphformer(net: Any, patches: Tensor) -> Tensor:
    stem, tokenizer = net.stem, net.tokenizer
    volume = F.conv3d(patches[:, None], bands_first(stem.conv.weight), stem.conv.bias, padding=(0, 1, 1))
    maps = volume_norm(stem.conv_norm, volume).relu().flatten(1, 2)
    pixels = tokens_of(stem.norm(stem.grouped(maps) + pointwise(stem.pointwise, maps)).relu())
    tokens = net.class_token(tokenizer.scores(pixels).softmax(1).mT @ tokenizer.values(pixels))
    for block in net.blocks:
        first, images, branches = tokens[:, :1], tokens[:, 1:].unflatten(2, (8, 8)), []
        for branch in (block.spectral, block.spatial):
            eroded, dilated = -reference_dilate(-images, branch.erosion), reference_dilate(images, branch.dilation)
            branches.append(F.gelu(branch.norm(branch.after_erosion(eroded) + branch.after_dilation(dilated))))
        rest = torch.cat(branches, 1).flatten(2)
        x = block.norm(torch.cat([first, rest], 1))
        k, v = block.kv(x).chunk(2, -1)
        read = attend(block.q(x[:, :1]), k, v, 8, dropout=block.dropout * block.training)
        tokens = torch.cat([block.class_norm(first + block.project(read)), rest], 1)
    return net.head(tokens[:, 0])


def _along_bands(conv: Any, volume: Tensor) -> Tensor:
    stride, padding = (*conv.stride, 1, 1), (*conv.padding, 0, 0)
    return F.conv3d(volume, conv.weight[..., None, None], conv.bias, stride, padding, groups=conv.groups)


def _across_pixels(conv: Any, volume: Tensor) -> Tensor:
    return F.conv3d(volume, conv.weight[:, :, None], padding=(0, 1, 1))


def _whole(conv: Any, volume: Tensor) -> Tensor:
    return F.conv3d(volume, bands_first(conv.weight), conv.bias, padding=conv.padding[::-1], groups=conv.groups)


def dbctnet(net: Any, patches: Tensor) -> Tensor:
    filters, cnn, former = net.filters, net.convolutions, net.transformer
    parts = _along_bands(filters.project, patches[:, None]).chunk(4, 1)
    volume = F.relu6(volume_norm(filters.norm, torch.cat(list(map(_along_bands, filters.filters, parts)), 1)))
    x = volume + F.relu6(volume_norm(cnn.norm, _whole(cnn.pointwise, _whole(cnn.depthwise, volume))))
    convolved = F.relu6(cnn.last_norm(_whole(cnn.collapse, x)[:, :, 0]))
    x = _along_bands(former.enter, volume)
    q, kv = former.dropout(_across_pixels(former.qkv, x)).split([former.heads, 2 * former.heads], 1)
    k, v = _along_bands(former.shorten, kv).flatten(3).chunk(2, 1)
    read = (q.flatten(3) @ k.mT / patches.shape[2]).softmax(-1) @ v
    x = x + former.norm(former.dropout(_across_pixels(former.project, read.view_as(q))))
    x = x + former.dropout(F.relu6(_across_pixels(former.feed, x)))
    return net.head(torch.cat([convolved, former.collapse(x[:, 0])], 1))


def hybridsn(net: Any, patches: Tensor) -> Tensor:
    volume = patches[:, None]
    for conv in net.volumes[::2]:
        volume = _whole(conv, volume).relu()
    return net.head(tokens_of(net.maps(volume.transpose(1, 2).flatten(1, 2))).flatten(1))


def _encoded(layer: Any, tokens: Tensor) -> Tensor:
    q, k, v = layer.qkv(layer.norm(tokens)).chunk(3, -1)
    tokens = tokens + layer.project(attend(q, k, v, layer.heads, layer.scale))
    return tokens + layer.perceptron(tokens)


def _led(start: Any, tokens: Tensor) -> Tensor:
    return start.dropout(torch.cat([start.token.expand(len(tokens), 1, -1), tokens], 1) + start.positions)


def spectralformer(net: Any, patches: Tensor) -> Tensor:
    planes, reach = patches.flatten(2).contiguous(), net.group // 2
    groups = torch.cat([planes.roll(-shift, 1) for shift in range(-reach, reach + 1)], 2)
    tokens, inputs = _led(net.class_token, F.linear(groups, net.embed.weight, net.embed.bias)), []
    for number, layer in enumerate(net.layers):
        inputs.append(tokens)
        if net.fusions and number >= 2:
            fusion, both = net.fusions[number - 2], torch.cat([tokens.mT, inputs[-3].mT], 2)
            tokens = F.linear(both, fusion.weight, fusion.bias).mT.contiguous()
        tokens = _encoded(layer, tokens)
    return net.head(tokens[:, 0])


def ssftt(net: Any, patches: Tensor) -> Tensor:
    """Channels-last, with the bands as the volume's last axis."""
    first, second = net.volumes[0], net.maps[0]
    volume = net.volumes[1:](F.conv3d(as_volume(patches), first.weight, first.bias))
    pixels = tokens_of(net.maps[1:](F.conv2d(merge_bands(volume), second.weight, second.bias)))
    tokens = _led(net.class_token, net.tokenizer.scores(pixels).mT.softmax(2) @ net.tokenizer.values(pixels))
    for layer in net.layers:
        tokens = _encoded(layer, tokens)
    return net.head(tokens[:, 0])


def _both_ways(x: Tensor, forwards: Any, backwards: Any) -> Tensor:
    return scan(forwards, x) + scan(backwards, x.flip(1)).flip(1)


def _across_and_down(scans: Any, x: Tensor) -> Tensor:
    def turned(tokens: Tensor) -> Tensor:
        return tokens.unflatten(1, (math.isqrt(x.shape[1]), -1)).transpose(1, 2).flatten(1, 2)

    return scans.norm(_both_ways(x, *scans.scans[:2]) + turned(_both_ways(turned(x), *scans.scans[2:])))


def _along_features(scans: Any, x: Tensor) -> Tensor:
    return scans.norm(_both_ways(x.mT.contiguous(), scans.forwards, scans.backwards)).mT.contiguous()


def _s2mamba_mix(block: Any, tokens: Tensor) -> Tensor:
    x, parts = block.norm(tokens), []
    for branch, scanned in ((block.spatial, _across_and_down), (block.spectral, _along_features)):
        maps = branch.signal(x).unflatten(1, (math.isqrt(x.shape[1]), -1)).permute(0, 3, 1, 2)
        parts.append(
            branch.project(scanned(branch.scans, F.silu(tokens_of(branch.conv(maps)))) * F.gelu(branch.gate(x)))
        )
    weights = block.mixture(torch.cat(parts, 2)).softmax(2)
    first, second = (weights * (weights >= block.threshold)).split(1, 2)
    return parts[0] * first + parts[1] * second


def s2mamba(net: Any, patches: Tensor) -> Tensor:
    tokens = net.embed(tokens_of(patches))
    for block in net.blocks:
        tokens = add_branch(tokens, partial(_s2mamba_mix, block), block.drop * block.training)
    return net.head(net.norm(tokens).mean(1))


def hslinet(net: Any, patches: Tensor) -> Tensor:
    """The released variant. Its last convolutions meet a single pixel, so they are linear layers of the centre tap."""
    streams, pixels, x = net.streams, tokens_of(patches), 0
    for reverse, stream, end in zip(streams.reverse, streams.streams, streams.ends, strict=True):
        u, conv = stream.project(streams.norm(pixels.flip(2) if reverse else pixels)), stream.conv
        mixed = tokens_of(F.conv2d(u.mT[:, :, None], conv.weight[:, :, None], conv.bias, padding=(0, 1)))
        x = x + end(torch.tanh(mixed + F.linear(u, stream.matrix, streams.delta)).mean(1))
    for conv, norm in zip(net.spatial[::3], net.spatial[2::3], strict=True):
        x = volume_norm(norm, F.linear(x, conv.weight[..., 1, 1], conv.bias).relu())
    return net.head(x)


PLAIN: dict[str, Callable[[Any, Tensor], Tensor]] = {
    form.__name__: form
    for form in (hit, hyper_es2t, morphformer, dbctnet, hybridsn, spectralformer, ssftt, s2mamba, hslinet)
}
