"""How the probabilities of a model's members become its own."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

FLOOR = 1e-4  # added to a probability before its power is taken, so that no member is ever certain


def tempered(probabilities: np.ndarray, power: float) -> np.ndarray:
    """Sharper with a power above 1, and flatter below. The classes keep their order."""
    raised = probabilities + np.float32(FLOOR)
    raised /= raised.max(-1, keepdims=True)
    raised **= np.float32(power)
    return raised / raised.sum(-1, keepdims=True)


def reweighed(probabilities: np.ndarray, factors: Iterable[float]) -> np.ndarray:
    weighed = probabilities * np.fromiter(factors, np.float32)
    return weighed / weighed.sum(-1, keepdims=True)


@dataclass(frozen=True)
class Blend:
    weights: tuple[float, ...]  # of the members
    powers: tuple[float, ...]  # that calibrate each member
    power: float = 1.0  # that calibrates their mean
    factors: tuple[float, ...] = ()  # on each class's probability, if any

    def share(self, member: int, probabilities: np.ndarray) -> np.ndarray:
        return np.float32(self.weights[member]) * tempered(probabilities, self.powers[member])

    def finished(self, total: np.ndarray) -> np.ndarray:
        """From the sum of the members' shares."""
        calibrated = tempered(total, self.power)
        return reweighed(calibrated, self.factors) if self.factors else calibrated

    def __call__(self, members: Iterable[np.ndarray]) -> np.ndarray:
        return self.finished(np.asarray(sum(self.share(*member) for member in enumerate(members))))
