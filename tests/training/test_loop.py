import copy

import pytest
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from hsitune.training.context import Context
from hsitune.training.loop import Recipe, Training
from hsitune.training.optimizer import OPTIMIZERS, make_optimizer


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_only_the_weights_that_may_decay_do(kind):
    decaying, exempt = weights = [nn.Parameter(torch.ones(1)) for _ in range(2)]
    exempt.no_weight_decay = True
    optimizer = make_optimizer(weights, kind, 0.1, 0.9)
    (0 * (decaying + exempt)).backward()
    optimizer.step()
    assert decaying < exempt == 1


def training(kind="adam", epochs=4, averaging=0.0):
    torch.manual_seed(0)
    module, x = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout(0.3), nn.Linear(3, 1)), 50 + torch.randn(40, 3)
    module[0].bias.no_weight_decay = True
    recipe = Recipe(epochs, 16, 0.05, kind, 0.01, momentum=0.9, schedule="cosine", averaging=averaging)
    return Training(module, lambda batch: module(x[batch]).square().mean(), len(x), recipe, Context())


@pytest.mark.parametrize("averaging", [0, 0.6])
@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_a_resumed_run_ends_as_an_unbroken_one(kind, averaging):
    whole, stopped, resumed = (training(kind, averaging=averaging) for _ in range(3))
    losses = list(whole)
    next(iter(stopped))
    resumed.load_state_dict(copy.deepcopy(stopped.state_dict()))
    assert list(resumed) == losses[1:]
    torch.testing.assert_close(resumed.module.state_dict(), whole.module.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("adam", ["exp_avg", "exp_avg_sq", "step"]),
        ("nadam", ["exp_avg", "exp_avg_sq", "mu_product", "step"]),
        ("sgd", ["momentum_buffer"]),
    ],
)
def test_a_checkpoint_of_format_1_resumes(kind, names):
    whole, stopped, resumed = (training(kind) for _ in range(3))
    next(iter(stopped))
    lists = [[stopped.optimizer.state[weight][name] for name in names] for weight in stopped.module.parameters()]
    resumed.load_state_dict(stopped.state_dict() | {"optimizer": lists})
    assert list(resumed) == list(whole)[1:]


def test_averaging_gives_torchs_running_average_and_leaves_the_training_alone():
    plain, averaged = training(), training(averaging=0.6)
    reference = AveragedModel(plain.module, multi_avg_fn=get_ema_multi_avg_fn(0.6), use_buffers=True)
    for loss, same in zip(plain, averaged, strict=True):
        reference.update_parameters(plain.module)
        assert loss == same
        torch.testing.assert_close(list(averaged.module.parameters()), list(reference.module.parameters()))
        torch.testing.assert_close(averaged.module[0].running_var, reference.module[0].running_var)


def test_running_statistics_are_ready_after_one_short_epoch():
    run = training(epochs=1)
    list(run)
    assert run.module[0].running_mean.tolist() == pytest.approx([50] * 3, abs=1)
    assert run.module[0].momentum == 0.1
