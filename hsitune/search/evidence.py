"""What the validation pixels can tell apart. Pixels of one field err together, so fields are the sample."""

import math
from dataclasses import dataclass

import numpy as np

from hsitune.data.labels import to_raster
from hsitune.data.splits import field_numbers, fields
from hsitune.spec.plan import Plan

FEW_FIELDS = 30  # with fewer, a search fits the validation fields' accidents


@dataclass(frozen=True, eq=False)
class Evidence:
    truth: np.ndarray  # as `TrainingSet.truth`
    field: np.ndarray  # each validation pixel's, from 0

    @classmethod
    def of(cls, plan: Plan, index: int) -> "Evidence":
        """Under `spatial` the fields are the labels' own. Otherwise they are a fold's pixels that touch."""
        split = plan.splits[index]
        pixels = split.validation
        if plan.spec.split.protocol == "spatial":
            numbers = field_numbers(plan.labels, pixels)
        else:
            parts = []
            for fold, (_, held) in enumerate(split.folds):
                own, ids = split.train[held], np.zeros_like(plan.labels.ids)
                ids[own.rows, own.columns] = to_raster(own.labels)
                parts.append(fields(ids)[own.rows, own.columns].astype(np.int64) * len(split.folds) + fold)
            numbers = np.concatenate(parts)
        return cls(pixels.indexed(np.unique(split.train.labels)).labels, np.unique(numbers, return_inverse=True)[1])

    @property
    def fields(self) -> float:
        """How many fields of equal size would be worth as much (Kish)."""
        sizes = np.bincount(self.field).astype(np.float64)
        return float(sizes.sum() ** 2 / np.square(sizes).sum())

    @property
    def scant(self) -> bool:
        return self.fields < FEW_FIELDS

    def gain(self, ours: np.ndarray, theirs: np.ndarray, confidence: float = 0.95) -> tuple[float, float]:
        """The first probabilities' lead in OA, and the half-width of its interval, with errors clustered by field."""
        from scipy.special import stdtrit

        leads = (ours.argmax(1) == self.truth).astype(np.float64) - (theirs.argmax(1) == self.truth)
        count, mean = self.fields, float(leads.mean())
        if count < 2:
            return mean, 1.0
        variance = np.square(np.bincount(self.field, leads - mean)).sum() * count / (count - 1)
        error = math.sqrt(variance) / len(leads)
        return mean, min(1.0, float(stdtrit(count - 1, (1 + confidence) / 2)) * error)


def out_of_reach(score: float, leader: float, pixels: int) -> bool:
    """Whether a score on that many pixels is too far behind for its setting to win, or to join the finalists."""
    error = min(max(1 - leader, 0), 1)
    return leader - score > min(error / 2, 0.08) + 2 * math.sqrt(error * (1 - error) / pixels + pixels**-2)
