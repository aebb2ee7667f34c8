"""What the validation pixels can tell apart. Pixels of one field err together, so fields are the sample."""

from dataclasses import dataclass

import numpy as np

from hsitune.data.labels import Labels, to_raster
from hsitune.data.splits.split import Split, field_numbers, fields, scattered
from hsitune.spec.plan import Plan
from hsitune.training.paired import lead_on, worth


@dataclass(frozen=True, eq=False)
class Evidence:
    truth: np.ndarray  # as `TrainingSet.truth`
    field: np.ndarray  # each validation pixel's, from 0
    fold: np.ndarray
    showings: float = 1  # pixels of each place

    @classmethod
    def of(cls, plan: Plan, index: int) -> "Evidence":
        split = plan.splits[index]
        return cls.on(split, plan.labels, plan.spec.split.whole_fields)

    @classmethod
    def on(cls, split: Split, labels: Labels, whole_fields: bool = True) -> "Evidence":
        """If the split does not keep the labels' fields whole, a field is a fold's pixels that touch."""
        pixels = split.validation
        if whole_fields or labels.ground:
            numbers = field_numbers(labels, pixels)
        else:
            parts = []
            for fold, (_, held) in enumerate(split.folds):
                own, ids = split.train[held], np.zeros_like(labels.ids)
                ids[own.rows, own.columns] = to_raster(own.labels)
                parts.append(fields(ids)[own.rows, own.columns].astype(np.int64) * len(split.folds) + fold)
            numbers = np.concatenate(parts)
        truth, field = pixels.indexed(np.unique(split.train.labels)).labels, np.unique(numbers, return_inverse=True)[1]
        return cls(truth, field, split.fold, pixels.showings)

    def __getitem__(self, index: np.ndarray) -> "Evidence":
        return Evidence(self.truth[index], self.field[index], self.fold[index], self.showings)

    @property
    def weights(self) -> np.ndarray:
        """A field counts by the root of its size: for more than one pixel, and for less than all of its own."""
        return np.bincount(self.field)[self.field] ** -0.5

    @property
    def fields(self) -> float:
        """How many fields of equal size would be worth as much (Kish)."""
        return worth(np.bincount(self.field))

    @property
    def scattered(self) -> bool:
        return scattered(self.field, self.showings)

    def gain(self, ours: np.ndarray, theirs: np.ndarray) -> tuple[float, float]:
        """The first probabilities' lead in OA, and half its 95% interval, with errors clustered by field."""
        lead = lead_on(ours.argmax(1) == self.truth, theirs.argmax(1) == self.truth, self.field)
        return lead.mean, lead.noise
