"""How the probabilities of a model's members become its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

FLOOR = 1e-4  # added to a probability before its power is taken, so that no member is ever certain
SAMPLE = 2000  # pixels, which are plenty to fit one number on


def tempered(probabilities: np.ndarray, power: float) -> np.ndarray:
    """Sharper with a power above 1, and flatter below. The classes keep their order."""
    raised = np.add(probabilities, np.float32(FLOOR), order="F")  # NumPy then reduces over the classes far faster
    raised /= raised.max(-1, keepdims=True)
    raised **= np.float32(power)
    return raised / raised.sum(-1, keepdims=True)


def calibrating_power(probabilities: np.ndarray, truth: np.ndarray, top: bool = False) -> float:
    """Temperature scaling (Guo et al., 2017). With `top`, only the likeliest class's probability has to be right.

    As in Platt's scaling, n pixels that are all right leave a doubt of about 1/n.
    """
    from scipy.optimize import minimize_scalar

    every = max(1, len(truth) // SAMPLE)
    logs, truth = np.log(probabilities[::every].T + np.float32(FLOOR), order="C"), truth[::every]
    logs -= logs.max(0)
    doubt = 1 / (len(truth) + 2)
    lead = (1 - doubt) * logs[truth, np.arange(len(truth))].mean() + doubt * logs.mean()
    wrong = np.where(logs.argmax(0) == truth, doubt, 1 - doubt)

    def loss(exponent: float) -> float:
        total = np.exp(np.float32(2**exponent) * logs).sum(0, dtype=np.float64)  # the likeliest class adds 1
        return np.log(total).mean() - ((wrong * np.log(total - 1 + 1e-12)).mean() if top else 2**exponent * lead)

    return round(float(2 ** minimize_scalar(loss, bounds=(-5, 3), options={"xatol": 0.03}).x), 3)


def reweighed(probabilities: np.ndarray, factors: Sequence[float] | np.ndarray) -> np.ndarray:
    """With each class's odds multiplied by its factor, if there are any."""
    if not len(factors):
        return probabilities
    weighed = probabilities * np.array(factors, np.float32)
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
        return reweighed(tempered(total, self.power), self.factors)

    def open_to_change(self, total: np.ndarray, left: float) -> np.ndarray:
        """The pixels whose class members of that much more weight could still change."""
        leaders, best_case = self.finished(total).argmax(1), total + np.float32(left + FLOOR)
        best_case[np.arange(len(total)), leaders] -= np.float32(left + FLOOR)
        return self.finished(best_case).argmax(1) != leaders

    def corrected(self, factors: tuple[float, ...]) -> "Blend":
        """With more factors on top of its own."""
        both = tuple(np.multiply(self.factors, factors).tolist()) if self.factors and factors else ()
        return replace(self, factors=both or self.factors or factors)

    def total(self, members: Iterable[np.ndarray]) -> np.ndarray:
        return np.asarray(sum(self.share(*member) for member in enumerate(members)))

    def __call__(self, members: Iterable[np.ndarray]) -> np.ndarray:
        return self.finished(self.total(members))
