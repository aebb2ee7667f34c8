"""Scoring a setting on the validation pixels, step by step, and refitting the one that wins."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from hsitune.data.training_set import TrainingSet
from hsitune.methods.base import Shape
from hsitune.pipeline.blend import calibrating_power, tempered
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.training.context import Context, Diverged
from hsitune.training.metrics import brier, validation_scores

COSTS = ("n_bands", "model_size", "predict_time")


@dataclass
class Progress:
    """A trial so far. A step is one epoch of one fold; a model without epochs has one a fold."""

    steps: int = 0  # in all
    epoch: int = 0  # the best so far, from 1
    scores: dict[str, float] = field(default_factory=dict)  # at that epoch, over the folds so far
    costs: dict[str, float] = field(default_factory=dict)  # predict_time is in seconds per million pixels
    curves: dict[str, list[float]] = field(default_factory=dict)  # by step: loss, each score, and the best objective
    losses: list[float] = field(default_factory=list)  # at the end: each fold's part of the calibrated Brier score

    @property
    def step(self) -> int:
        return len(self.curves.get("best", ()))

    def back_to_whole_folds(self, folds: int, objective: str) -> None:
        """Each fold starts again from the first epoch, so a trial that stops within a later one is at a poor epoch."""
        epochs = self.steps // folds
        if epochs > 1 and (end := self.step - self.step % epochs) and end < self.step:
            best = max(range(end - epochs, end), key=lambda step: (self.curves[objective][step], step))
            self.epoch, self.scores = best % epochs + 1, {name: self.curves[name][best] for name in self.scores}


class Validation:
    """Iterating trains, and yields the progress after each step. All folds stop at the same, best, epoch."""

    def __init__(self, params: Params, data: TrainingSet, objective: str, context: Context, cache: Cache) -> None:
        self.pipeline = Pipeline.of(params)
        self.data, self.objective, self.context, self.cache = data, objective, context, cache
        self.progress = Progress(len(data.folds) * self.pipeline.model.steps)
        self.probabilities = np.empty(0)  # of `data.truth`'s pixels so far, at the best epoch
        self._by_epoch: dict[int, np.ndarray] = {}  # the same for every epoch, while it may be needed
        self._resume: dict[str, Any] | None = None

    def __iter__(self) -> Iterator[Progress]:
        model, data = self.pipeline.model, self.data
        first, done = divmod(self.progress.step, model.steps)
        for fold in range(first, len(data.folds)):
            self.context.check_time()
            train, held = (data.pixels[part] for part in data.folds[fold])
            image = self.pipeline.prepare(data, train, self.context, self.cache)
            steps = model.fit(image, train, len(data.classes), self.context, self._resume if done else None)
            for epoch, loss in enumerate(steps, done + 1):
                start = time.perf_counter()
                probabilities = model.predict(image, held.rows, held.columns)
                seconds = time.perf_counter() - start
                self._record(epoch, loss, probabilities, keep=data.nested or fold + 1 < len(data.folds))
                self._record_costs(seconds / len(held) * 1e6)
                if self.progress.step == self.progress.steps:
                    self._finish()
                yield self.progress
            done = 0

    def _record(self, epoch: int, loss: float | None, probabilities: np.ndarray, keep: bool) -> None:
        if not np.isfinite(probabilities).all():
            raise Diverged(f"training diverged: the predictions were not finite after epoch {epoch}")
        if epoch in self._by_epoch:
            probabilities = np.concatenate([self._by_epoch.pop(epoch), probabilities])
        if keep:
            self._by_epoch[epoch] = probabilities
        progress = self.progress
        scores = validation_scores(self.data.truth[: len(probabilities)], probabilities)
        if epoch == 1 or scores[self.objective] >= progress.scores[self.objective]:
            progress.epoch, progress.scores, self.probabilities = epoch, scores, probabilities
        points = scores | {"best": progress.scores[self.objective]} | ({} if loss is None else {"loss": loss})
        for name, value in points.items():
            progress.curves.setdefault(name, []).append(value)

    def _finish(self) -> None:
        truth, ends = self.data.truth, np.cumsum([len(held) for _, held in self.data.folds])
        folds = np.split(np.arange(len(truth)), ends[:-1])
        if self.data.nested and len(self._by_epoch) > 1:
            # A fold is scored at the epoch that the others would choose, or the best of many would flatter it.
            epochs, parts = list(self._by_epoch.values())[::-1], []
            for own in folds:
                rest = np.delete(np.arange(len(truth)), own)
                scores = [validation_scores(truth[rest], found[rest])[self.objective] for found in epochs]
                parts.append(epochs[np.argmax(scores)][own])
            self.probabilities = np.concatenate(parts)
        for own in folds:
            found = tempered(self.probabilities[own], calibrating_power(self.probabilities[own], truth[own]))
            self.progress.losses.append(float(brier(truth[own], found).sum() / len(truth)))

    @property
    def latest(self) -> np.ndarray:
        """Under a nested split: the probabilities at the furthest epoch yet, which no score chose."""
        return self._by_epoch[max(self._by_epoch)]

    def _record_costs(self, predict_time: float) -> None:
        costs = self.progress.costs
        costs["n_bands"] = self.pipeline.reduce.out_bands(Shape(self.data.image.bands, len(self.data.classes)))
        costs["model_size"] = self.pipeline.model.size
        costs["predict_time"] = min(predict_time, costs.get("predict_time", predict_time))

    def snapshot(self) -> dict[str, Any]:
        """All that `restore` needs to go on from this step, as tensors and plain values."""
        import torch

        return {
            "progress": asdict(self.progress),
            "probabilities": torch.tensor(self.probabilities),
            "by_epoch": {epoch: torch.tensor(values) for epoch, values in self._by_epoch.items()},
            "model": self.pipeline.model.snapshot(),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.progress = Progress(**snapshot["progress"])
        self.probabilities = snapshot["probabilities"].numpy()
        self._by_epoch = {epoch: values.numpy() for epoch, values in snapshot["by_epoch"].items()}
        self._resume = snapshot["model"]


def refit(params: Params, epoch: int, data: TrainingSet, context: Context, cache: Cache) -> Pipeline:
    """Fit on the training and validation pixels together, on the trial's schedule, and stop after `epoch`."""
    pipeline = Pipeline.of(params)
    image = pipeline.prepare(data, data.pixels, context, cache)
    for _ in islice(pipeline.model.fit(image, data.pixels, len(data.classes), context), epoch):
        pass
    return pipeline
