import copy

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from hsitune.data.image import Image
from hsitune.methods.selectors.ssanet_bs import SSANetBS, SSANetModule
from hsitune.training.context import Context
from tests.scenes import generate


def test_parameter_counts():
    modules = [SSANetModule(SSANetBS(), bands) for bands in (220, 200, 144, 103)]
    assert [sum(weight.numel() for weight in m.parameters()) for m in modules] == [683_856, 606_896, 429_712, 335_781]


def as_published(module, tiles):
    """The decoder's input, with the pooling layers as the paper's Table 1 has them."""
    weights = module.band_attention.weigh(F.max_pool2d(module.band_attention.conv(tiles), 4).flatten(1))
    x = (tiles * (0.5 + 0.5 * weights[:, :, None, None])).permute(0, 2, 3, 1)

    def attend(direction, x):
        pooled = [pool(x[:, None], (7, 3, 3), 1, (0, 1, 1))[:, 0] for pool in (F.max_pool3d, F.avg_pool3d)]
        return x * direction.mix(torch.cat(pooled, 1))

    across, down = module.directions
    return ((attend(across, x) + attend(down, x.transpose(1, 2)).transpose(1, 2)) / 2).permute(0, 3, 1, 2)


def test_attention_is_the_published_one():
    torch.manual_seed(0)
    module, tiles = SSANetModule(SSANetBS(width=1), 11), torch.randn(5, 11, 7, 7)
    module.decoder = torch.nn.Identity()
    torch.testing.assert_close(module(tiles)[0], as_published(module, tiles))


@pytest.mark.parametrize(("batch", "bands", "side", "width"), [(16, 13, 7, 4), (19, 2, 3, 9)])
def test_fused_decoder_matches_plain_torch(batch, bands, side, width):
    torch.manual_seed(0)
    design, tiles = SSANetBS(width=width), torch.randn(batch, bands, side, side)
    ours = SSANetModule(design, bands)
    plain, outcomes = copy.deepcopy(ours).double(), []
    for module, inputs in ((ours, tiles), (plain, tiles.double())):
        design.objective(inputs, *module(inputs)).backward()
        outcomes.append([[weight.grad for weight in module.parameters()], module.state_dict(), module.eval()(inputs)])
    torch.testing.assert_close(*outcomes, check_dtype=False, rtol=1e-3, atol=2e-5)


def test_both_forms_of_the_loss():
    tiles, rebuilt, weights = *torch.randn(2, 4, 10, 7, 7), torch.rand(4, 10)
    errors = (tiles - rebuilt).square()
    per_tile = errors.sum((1, 2, 3)) / 49 + 0.1 * weights.sum(1)
    losses = [SSANetBS(loss=form, sparsity=0.1).objective(tiles, rebuilt, weights) for form in ("paper", "code")]
    torch.testing.assert_close(losses, [per_tile.mean() / 10, errors.mean() + 0.1 * weights.sum()])


def test_the_searched_sparsity_moves_the_weights_under_the_default_loss():
    image, searched = Image.of(generate(bands=40)[0]), SSANetBS.space["sparsity"]
    least, most = (
        SSANetBS(width=1, epochs=20, patch=3, samples=16, sparsity=sparsity).score(image, None, Context()).mean()
        for sparsity in (searched.low, searched.high)
    )
    assert most < 0.95 * least


def test_the_papers_loss_falls_at_the_default_rate_with_many_bands(monkeypatch):
    losses, objective = [], SSANetBS.objective
    monkeypatch.setattr(SSANetBS, "objective", lambda *inputs: losses.append(objective(*inputs)) or losses[-1])
    SSANetBS(width=4, epochs=20, patch=3, samples=16).score(Image.of(generate(bands=200)[0]), None, Context())
    assert losses[-1] < losses[0] / 3


def test_every_ablation_scores_the_bands_in_its_own_way():
    image = Image.of(generate(size=(28, 28))[0])
    variants = [
        {},
        {"width_attention": False},
        {"height_attention": False},
        {"width_attention": False, "height_attention": False},
        {"structure": "two_stage"},
        {"structure": "two_stage_entropy"},
    ]
    scores = np.array([SSANetBS(width=4, epochs=3, **variant).score(image, None, Context()) for variant in variants])
    assert scores.shape == (6, 12) and np.isfinite(scores).all()
    assert len(np.unique(scores, axis=0)) == 6
    np.testing.assert_array_equal(SSANetBS(width=4, epochs=3).score(image, None, Context()), scores[0])
