"""Weighing trials by their out-of-fold probabilities (Caruana et al., ICML 2004), and correcting the classes' odds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsitune.pipeline.blend import Blend, calibrating_power, reweighed, tempered
from hsitune.search.evidence import Evidence
from hsitune.training.metrics import class_scores, confusion_matrix

SHORTLIST = 60  # trials that are weighed
MOST_MEMBERS = 12
STEPS = 40  # greedy picks, which may repeat
UNSEEN = 0.06  # of the Brier score
NEARLY = 0.01  # of OA, which finding one more class is worth
FOUND = 0.15  # the F1 below which a raised class is only guessed at
KEPT = 1 / 3  # of the labelled pixels that a class was given, however far its share is lowered
ROUNDS = 4  # of re-estimating the classes' shares


def selected(
    found: Sequence[np.ndarray], kinds: Sequence[Sequence[str]], evidence: Evidence
) -> tuple[list[int], Blend]:
    """The places of the members, the weightiest first, and their blend.

    It minimises the Brier score, plus that of errors which only other ground would show. Trials are taken to share
    those as far as their `kinds`, their stages' methods, are the same. So where many are as good, it spreads its bets.
    """
    powers = [calibrating_power(each, evidence.truth) for each in found]
    errors = weighed_errors(found, powers, evidence).reshape(len(found), -1)
    # A mixture's score is a quadratic form in its weights.
    form = errors @ errors.T + UNSEEN * (np.array(kinds)[:, None] == np.array(kinds)).mean(-1)
    picks = np.zeros(len(found))
    for _ in range(STEPS):
        allowed = (picks > 0) | (np.count_nonzero(picks) < MOST_MEMBERS)
        picks[np.argmin(np.where(allowed, 2 * form @ picks + np.diag(form), np.inf))] += 1
    members = np.argsort(-picks, kind="stable")[: np.count_nonzero(picks)].tolist()
    blend = Blend(tuple((picks[members] / STEPS).tolist()), tuple(powers[place] for place in members))
    return members, calibrated(blend, [found[place] for place in members], evidence.truth)


def weighed_errors(found: Sequence[np.ndarray], powers: Sequence[float], evidence: Evidence) -> np.ndarray:
    """Trials × pixels × classes. A trial's squares add up to its calibrated Brier score."""
    errors = np.stack([tempered(*member) for member in zip(found, powers, strict=True)])
    errors[:, np.arange(len(evidence.truth)), evidence.truth] -= 1
    errors *= np.sqrt(evidence.weights / evidence.weights.sum(), dtype=np.float32)[:, None]
    return errors


def averaged(found: Sequence[np.ndarray], truth: np.ndarray) -> Blend:
    return calibrated(Blend((1 / len(found),) * len(found), (1.0,) * len(found)), found, truth)


def calibrated(blend: Blend, found: Sequence[np.ndarray], truth: np.ndarray) -> Blend:
    return replace(blend, power=calibrating_power(blend.total(found), truth, top=True))


def missed(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The classes of which no pixel is right."""
    return np.setdiff1d(truth, truth[probabilities.argmax(1) == truth])


def finding_every_class(probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, ...]:
    """Factors that raise each missed class to its best F1. Empty if none helps.

    They may make only a few new mistakes: an unsure model could keep its OA here while it redrew half the map.
    """
    factors, before = np.ones(classes := probabilities.shape[1]), probabilities.argmax(1)
    for label in missed(probabilities, truth):
        best, factor = FOUND, 1.0
        for factors[label] in 1.5 ** np.arange(1, 18):
            after = (probabilities * factors).argmax(1)
            if ((after != before) & (after != truth)).mean() > NEARLY:
                break
            if (f1 := class_scores(confusion_matrix(truth, after, classes))["f1"][label]) > best:
                best, factor = f1, float(factors[label])
        factors[label] = factor
    return tuple(factors.tolist()) if (factors > 1).any() else ()


def share_factors(mapped: np.ndarray, labelled: np.ndarray, part: float = 1) -> np.ndarray:
    """How much commoner each class is on the map than among the labels (Saerens, Latinne and Decaestecker, 2002).

    Both are given as probabilities, so a map that looks like the labelled pixels changes nothing. The best OA may lie
    in never mapping a rare class, so each keeps some of the labelled pixels that it had.
    If those are only a `part` of the training pixels, the correction is as partial: the rest bring their own shares.
    """
    factors, before = np.ones(labelled.shape[1]), labelled.argmax(1)
    for _ in range(ROUNDS):
        factors = reweighed(mapped, factors).mean(0, dtype=np.float64) / labelled.mean(0, dtype=np.float64)
    for label in sorted(np.unique(before).tolist(), key=lambda label: -factors[label]):
        own = labelled[before == label] * factors
        lag = np.delete(own, label, 1).max(1) / own[:, label]
        factors[label] *= max(1, 1.001 * np.quantile(lag, KEPT, method="higher"))
    return factors**part
