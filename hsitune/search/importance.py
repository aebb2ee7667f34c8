"""How much of the spread in the trials' scores goes with each choice.

Optuna's evaluators do not serve. fANOVA drops every parameter that some trial lacks, and PED-ANOVA looks at the best
trials alone, so a choice that ruins a few others gets nothing.
"""

import math
from typing import Any

import numpy as np

from hsitune.report.html.record import is_numeric

FEWEST = 10  # trials; with fewer the ranking is noise
ORDERS = 40
MOST_BINS = 24
SPARE = 4  # trials beyond one for each of a choice's values, without which chance cannot be judged
CHANCE = 2  # times what groups drawn at random would explain is taken off, as in Mallows's Cp


def importances(scores: dict[int, float], searched: dict[str, dict[int, Any]]) -> dict[str, float]:
    """Shares of the variance, largest first. Scores and each choice's values are by trial number.

    Choices take turns to explain what is left, and a share is the mean over many orders: so choices that changed
    together share the credit. A parameter is judged only among the trials that have it, against their own mean.
    A choice that too few trials have is left out.
    """
    if len(scores) < FEWEST or len(set(scores.values())) < 2:
        return {}
    places = {number: place for place, number in enumerate(scores)}
    grouped = {
        name: (np.array([places[number] for number in values]), groups)
        for name, values in searched.items()
        if 2 <= (groups := _groups(list(values.values()))).max() + 1 <= len(values) - SPARE
    }
    standard = np.array(list(scores.values()))
    standard = (standard - standard.mean()) / standard.std() / math.sqrt(len(standard))
    shares, rng = dict.fromkeys(grouped, 0.0), np.random.default_rng(0)
    for _ in range(ORDERS // 2):
        order = rng.permutation(list(grouped)).tolist()
        for names in (order, order[::-1]):
            left = standard.copy()
            for name in names:
                shares[name] += _take_out(left, *grouped[name]) / ORDERS
    return dict(sorted(shares.items(), key=lambda entry: -entry[1]))


def _groups(values: list[Any]) -> np.ndarray:
    """Numbered from 0: each value, or of many numbers, each of a few ranges with about as many trials."""
    bins = min(MOST_BINS, max(2, round(math.sqrt(len(values)))))
    if is_numeric(values) and len(set(values)) > max(bins, min(MOST_BINS, len(values) // 2)):
        ranks = np.searchsorted(np.sort(values), values) + np.searchsorted(np.sort(values), values, "right")
        values = (ranks * bins // (2 * len(values))).tolist()  # equal values take their middle rank
    return np.unique(list(map(str, values)), return_inverse=True)[1]


def _take_out(left: np.ndarray, trials: np.ndarray, groups: np.ndarray) -> float:
    """Remove what the groups explain beyond chance, in place, and return its sum of squares."""
    own, sizes = left[trials] - left[trials].mean(), np.bincount(groups)
    effects = (np.bincount(groups, own) / sizes)[groups]
    between, within = effects @ effects, np.square(own - effects).sum() / (len(own) - len(sizes))
    if (gain := between - CHANCE * (len(sizes) - 1) * within) <= 0:
        return 0.0
    left[trials] -= effects * (1 - math.sqrt(1 - gain / between))
    return float(gain)
