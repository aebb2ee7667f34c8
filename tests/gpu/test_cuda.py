import copy
import math
import os
import unittest
from importlib.util import find_spec
from unittest import mock

import numpy as np
import torch

import hsitune
from hsitune.data.image import Image, Pixels
from hsitune.kernels.scan import selective as scan
from hsitune.methods import registry
from hsitune.methods.networks.amamnet import AMamNet
from hsitune.methods.selectors.ssanet_bs import SSANetBS
from hsitune.training import gradients
from hsitune.training.context import Context
from tests.gpu.scans import SHAPES, assert_matches_reference

DEVICE = os.environ.get("HSITUNE_TEST_DEVICE", "cuda")  # `cpu` rehearses these tests without a GPU
needs_cuda = unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")


@needs_cuda
class Scans(unittest.TestCase):
    def test_triton_matches_the_reference(self):
        for shape in [*SHAPES, (64, 64, 128, 16), (3, 169, 70, 200)]:
            assert_matches_reference(scan.triton_scan, shape, "cuda")

    @unittest.skipUnless(find_spec("mamba_ssm"), "needs mamba-ssm")
    def test_mamba_ssm_matches_the_reference(self):
        for shape in [(2, 7, 19, 5), (64, 64, 128, 16)]:
            assert_matches_reference(scan.mamba_ssm_scan, shape, "cuda", 1e-3)

    def test_a_fused_scan_is_chosen(self):
        self.assertIsNot(scan.gpu_scan(torch.device("cuda", 0)), scan.reference_scan)


@unittest.skipUnless(DEVICE == "cpu" or torch.cuda.is_available(), "needs a GPU")
class Networks(unittest.TestCase):
    def setUp(self):
        rng = np.random.default_rng(0)
        self.labels = (np.arange(32)[:, None] // 16 * 2 + np.arange(32) // 16).astype(np.int64)
        self.image = Image.of(rng.normal(size=(4, 12))[self.labels] + 0.3 * rng.normal(size=(32, 32, 12)))
        self.rows, self.columns = np.indices((32, 32)).reshape(2, -1)

    def test_amamnet_matches_the_processor(self):
        torch.manual_seed(0)
        here = hsitune.create_network("amamnet", 13, 4, patch=5, dropout=0.0)
        there, patches = copy.deepcopy(here).to(DEVICE), torch.rand(21, 13, 5, 5)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for network, device in ((here, "cpu"), (there, DEVICE)):
                network(patches.to(device)).square().mean().backward()
        for ours, expected in zip(there.parameters(), here.parameters(), strict=True):
            torch.testing.assert_close(ours.grad.cpu(), expected.grad, rtol=1e-2, atol=1e-4)

    def test_a_trained_model_loads_on_a_processor(self):
        train = Pixels(self.rows, self.columns, self.labels.ravel())[np.arange(0, 1024, 11)]
        for mixed in (False, True):
            settings = {"patch": 5, "epochs": 10, "lr": 3e-3, "augment": True, "mixed_precision": mixed}
            trained, loaded = AMamNet(**settings), AMamNet(**settings)
            list(trained.fit(self.image, train, 4, Context(device=DEVICE)))
            loaded.restore(trained.state())
            self.assertTrue(all(weight.is_cpu for weight in loaded.module.parameters()))
            there, here = (model.predict(self.image, self.rows, self.columns) for model in (trained, loaded))
            np.testing.assert_allclose(here, there, atol=2e-2)
            self.assertGreater((here.argmax(1) == self.labels.ravel()).mean(), 0.85)

    @needs_cuda
    def test_replayed_steps_train_every_network_as_fresh_ones_do(self):
        train = Pixels(self.rows, self.columns, self.labels.ravel())[np.arange(0, 1024, 11)]  # batches of two sizes
        image = Image.of(np.tile(self.image.values, 2), self.image.values[..., :1])
        for network in (method for method in registry.methods("model") if method.uses_gpu):
            with self.subTest(network.name):
                losses = []
                for warm_ups in (gradients.WARM_UPS, math.inf):
                    with mock.patch.object(gradients, "WARM_UPS", warm_ups):
                        model = network(epochs=3, batch_size=24, augment=True)
                        losses.append(list(model.fit(image, train, 4, Context(device=DEVICE))))
                np.testing.assert_allclose(*losses, rtol=1e-2)

    def test_a_resumed_network_ends_as_an_unbroken_one(self):
        train = Pixels(self.rows, self.columns, self.labels.ravel())[np.arange(0, 1024, 7)]
        first, second = (AMamNet(patch=5, epochs=6, batch_size=16, augment=True, averaging=0.5) for _ in range(2))
        epochs = first.fit(self.image, train, 4, Context(device=DEVICE))
        next(epochs), next(epochs)
        resumed = second.fit(self.image, train, 4, Context(device=DEVICE), copy.deepcopy(first.snapshot()))
        np.testing.assert_allclose(list(epochs), list(resumed), rtol=1e-3)

    def test_ssanet_bs_trains(self):
        scores = SSANetBS(width=4, epochs=2).score(self.image, None, Context(device=DEVICE))
        self.assertEqual(len(np.unique(scores[np.isfinite(scores)])), 12)
