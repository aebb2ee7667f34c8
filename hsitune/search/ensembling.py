"""Weighing trials by their out-of-fold probabilities (Caruana et al., ICML 2004), and correcting the classes' odds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsitune.pipeline.blend import Blend, calibrating_power, reweighed, tempered
from hsitune.search.evidence import Evidence
from hsitune.training.metrics import class_scores, confusion_matrix

SHORTLIST = 60  # trials that are weighed
BAGS, STEPS = 30, 12  # greedy selections that are averaged, and the picks in each
UNSEEN = 0.06  # of the Brier score
NEARLY = 0.01  # of OA, which finding one more class is worth
FOUND = 0.15  # the F1 below which a raised class is only guessed at
ROUNDS = 4  # of re-estimating the classes' shares


def selected(
    found: Sequence[np.ndarray], kinds: Sequence[Sequence[str]], evidence: Evidence, most: int
) -> tuple[list[int], Blend]:
    """The places of up to `most` members, the weightiest first, and their blend.

    It minimises the Brier score, plus that of errors which only other ground would show. Trials are taken to share
    those as far as their `kinds`, their stages' methods, are the same. So where many are as good, it spreads its bets.
    """
    truth, rng = evidence.truth, np.random.default_rng(0)
    powers = [calibrating_power(each, truth) for each in found]
    errors = np.stack([tempered(*member) for member in zip(found, powers, strict=True)])
    errors[:, np.arange(len(truth)), truth] -= 1
    errors *= np.sqrt(evidence.weights / evidence.weights.sum(), dtype=np.float32)[:, None]
    # A mixture's score is a quadratic form in its weights, so these products stand for all the pixels of a block.
    blocks = (errors[:, evidence.block == block].reshape(len(found), -1) for block in np.unique(evidence.block))
    products = np.stack([block @ block.T for block in blocks])
    unseen, picks = UNSEEN * (np.array(kinds)[:, None] == np.array(kinds)).mean(-1), np.zeros(len(found))
    for _ in range(BAGS):
        form, counts = np.tensordot(rng.exponential(size=len(products)), products, 1) + unseen, np.zeros(len(found))
        for _ in range(STEPS):
            counts[np.argmin(2 * form @ counts + np.diag(form))] += 1
        picks += counts
    members = [place for place in np.argsort(-picks, kind="stable")[:most].tolist() if picks[place]]
    blend = Blend(tuple((picks[members] / picks[members].sum()).tolist()), tuple(powers[place] for place in members))
    return members, calibrated(blend, [found[place] for place in members], truth)


def averaged(found: Sequence[np.ndarray], truth: np.ndarray) -> Blend:
    return calibrated(Blend((1 / len(found),) * len(found), (1.0,) * len(found)), found, truth)


def calibrated(blend: Blend, found: Sequence[np.ndarray], truth: np.ndarray) -> Blend:
    return replace(blend, power=calibrating_power(blend.total(found), truth, top=True))


def missed(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The classes of which no pixel is right."""
    return np.setdiff1d(truth, truth[probabilities.argmax(1) == truth])


def finding_every_class(probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, ...]:
    """Factors that raise each missed class to its best F1, as far as OA stays nearly the same. Empty if none helps."""
    factors = np.ones(classes := probabilities.shape[1])
    least = (probabilities.argmax(1) == truth).mean() - NEARLY
    for label in missed(probabilities, truth):
        best, factor = FOUND, 1.0
        for factors[label] in 1.5 ** np.arange(1, 18):
            confusion = confusion_matrix(truth, (probabilities * factors).argmax(1), classes)
            if np.trace(confusion) / len(truth) < least:
                break
            if (f1 := class_scores(confusion)["f1"][label]) > best:
                best, factor = f1, float(factors[label])
        factors[label] = factor
    return tuple(factors.tolist()) if (factors > 1).any() else ()


def share_factors(mapped: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """How much commoner each class is on the map than among the labels (Saerens, Latinne and Decaestecker, 2002).

    Both are given as probabilities, so a map that looks like the labelled pixels changes nothing. It stops short of
    convergence, which could drive a class that is rare, or hard to see, to nothing.
    """
    factors = np.ones(labelled.shape[1])
    for _ in range(ROUNDS):
        factors = reweighed(mapped, factors).mean(0, dtype=np.float64) / labelled.mean(0, dtype=np.float64)
    return factors
