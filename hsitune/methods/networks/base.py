"""Classifiers that are torch modules, trained on patches by the one loop."""

from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hsitune.data.image import Image, Pixels
from hsitune.data.patches import Patches
from hsitune.methods.base import Shape
from hsitune.methods.classifier import Classifier
from hsitune.methods.parameters import param
from hsitune.training.context import Context
from hsitune.training.loop import SCHEDULES, Recipe, Training
from hsitune.training.optimizer import OPTIMIZERS

# A prediction batch holds about this many input values, so that its activations stay in the cache.
BATCH_VALUES = 400_000


class Network(Classifier):
    """A network supplies `build`, and `loss` or `phases` if plain cross-entropy from start to end will not do."""

    uses_gpu = costly = True
    min_patch: ClassVar[int] = 1
    patchwise: ClassVar[bool] = True  # neighbouring pixels share no work, so a large map is slow
    mirrors: ClassVar[bool] = True  # over the no-data in a patch, which is otherwise NaN
    usual_lidar: ClassVar[int] = 0  # the LiDAR channels that create_network assumes

    patch: int = param(9, "side of the square of pixels around the one classified", low=1, high=65)
    epochs: int = param(100, low=1)
    batch_size: int = param(64, low=2)
    lr: float = param(1e-3, "peak learning rate", positive=True)
    optimizer: str = param("adam", choices=tuple(OPTIMIZERS))
    momentum: float = param(0.9, low=0, high=1, when={"optimizer": ("sgd",)})
    weight_decay: float = param(0.0, low=0)
    schedule: str = param("constant", "how the rate falls after the warm-up", choices=SCHEDULES)
    warmup: float = param(0.0, "share of the run over which the rate rises", low=0, high=0.9)
    decay: float = param(0.9, "factor of each step down", positive=True, high=1, when={"schedule": ("step",)})
    decay_steps: int = param(10, "equal parts of the run, each at one rate", low=1, when={"schedule": ("step",)})
    augment: bool = param(False, "flip and turn each training patch at random")
    label_smoothing: float = param(0.0, low=0, high=0.9)
    averaging: float = param(0.0, "the model is its epochs' running average, which keeps this share", low=0, high=0.99)
    mixed_precision: bool = param(False, "train in bfloat16 on a GPU that has it")

    module: nn.Module
    device = "cpu"
    _cut: tuple[Image, Patches] | None = None

    def build(self, shape: Shape) -> nn.Module:
        """A module from N × `shape.channels` × patch × patch to N × `shape.classes` logits."""
        raise NotImplementedError

    def loss(self, patches: Tensor, labels: Tensor) -> Tensor:
        return self.cross_entropy(self.module(patches), labels)

    def cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, label_smoothing=self.label_smoothing)

    @property
    def replays(self) -> bool:
        """As in `Recipe`. A replay skips Python, so a plug-in has to promise that it would do nothing new."""
        return type(self).__module__.startswith(("hsitune.methods.networks.", "hsitune.methods.fusion."))

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{field.name: getattr(self, field.name) for field in fields(Recipe)})

    def phases(self, train: Pixels) -> Iterator[Recipe]:
        """A recipe for each phase of training; their epochs add up to `epochs`.

        Before each yield a network may prepare the phase, for example by freezing weights or weighing classes.
        """
        yield self.recipe

    @property
    def steps(self) -> int:
        return self.epochs

    @property
    def timetable(self) -> tuple[Any, ...]:
        return self.name, self.schedule, round(self.warmup, 1)

    @property
    def size(self) -> int:
        return sum(weight.numel() for weight in self.module.parameters())

    @property
    def window(self) -> int:
        return self.patch

    def narrower(self) -> list[dict[str, Any]]:
        return [{"patch": self.patch - 1}] if self.patch > self.min_patch else []

    def problem(self, shape: Shape) -> str | None:
        if self.patch < self.min_patch:
            return f"{self.name} needs a patch of at least {self.min_patch}, and is given {self.patch}"
        return super().problem(shape)

    def fit(
        self, image: Image, train: Pixels, classes: int, context: Context, resume: dict[str, Any] | None = None
    ) -> Iterator[float | None]:
        self.fit_inputs(image, classes)
        torch.manual_seed(context.seed)
        self.device, self._cut = context.device, None
        self.module = self.build(self.shape).to(self.device)
        patches = self._patches(image)
        corners, labels = patches.corners(train.rows, train.columns), torch.tensor(train.labels, device=self.device)
        loss = partial(self._batch_loss, patches, corners, labels)
        for phase, recipe in enumerate(self.phases(train)):
            if resume and phase < resume["phase"]:
                continue
            self._phase, self._training = phase, Training(self.module, loss, len(train), recipe, context)
            if resume and phase == resume["phase"]:
                self._training.load_state_dict(resume)
            yield from self._training

    def _batch_loss(self, patches: Patches, corners: Tensor, labels: Tensor, batch: Tensor) -> Tensor:
        return self.loss(patches.cut(corners[batch], self.augment), labels[batch])

    def snapshot(self) -> dict[str, Any]:
        return {"phase": self._phase, **self._training.state_dict()}

    def _patches(self, image: Image) -> Patches:
        """Kept for the last image, which validation asks for after every epoch."""
        if self._cut is None or self._cut[0] is not image:
            patches = Patches(self.inputs(image), image.valid, self.patch, self.device, image.sheets, self.mirrors)
            self._cut = image, patches
        return self._cut[1]

    def batches(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> Iterator[Tensor]:
        """The patches of those pixels, in batches sized for prediction."""
        patches = self._patches(image)
        size = 16 * min(16, max(2, BATCH_VALUES // (16 * self.shape.channels * self.patch**2)))  # kernels take 16s
        return map(patches.cut, patches.corners(rows, columns).split(size if self.device == "cpu" else 8 * size))

    def predict(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        self.module.eval()
        with torch.no_grad():
            logits = torch.cat([self.module(batch) for batch in self.batches(image, rows, columns)])
        return logits.float().softmax(1).cpu().numpy()

    def state(self) -> dict[str, Any]:
        weights = {f"module.{name}": value.cpu().numpy() for name, value in self.module.state_dict().items()}
        return super().state() | weights

    def restore(self, state: dict[str, Any]) -> None:
        weights = {name: value for name, value in state.items() if name.startswith("module.")}
        super().restore({name: value for name, value in state.items() if name not in weights})
        self.module = self.build(self.shape)
        self.module.load_state_dict({name[7:]: torch.tensor(value) for name, value in weights.items()})
