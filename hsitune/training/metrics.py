"""Every score, from one confusion matrix. Scores are fractions."""

import numpy as np

SCORES = ("oa", "aa", "kappa", "f1")


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes and columns predicted ones; both are given as indices below `classes`."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def class_scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Precision is the user's accuracy and recall the producer's."""
    hits, true, predicted = np.diag(confusion), confusion.sum(1), confusion.sum(0)
    others = confusion.sum() - true
    recall, specificity = _ratio(hits, true), _ratio(others - (predicted - hits), others)
    return {
        "precision": _ratio(hits, predicted),
        "recall": recall,
        "specificity": specificity,
        "f1": _ratio(2 * hits, true + predicted),
        "g_mean": np.sqrt(recall * specificity),
    }


def overall_scores(confusion: np.ndarray) -> dict[str, float]:
    """OA, AA, kappa, and each class score's mean over the classes that have a true pixel."""
    present = confusion.sum(1) > 0
    shares = confusion / confusion.sum()
    oa, chance = np.trace(confusion) / confusion.sum(), shares.sum(0) @ shares.sum(1)
    means = {name: float(values[present].mean()) for name, values in class_scores(confusion).items()}
    kappa = (oa - chance) / (1 - chance) if chance < 1 else 1.0
    return {"oa": float(oa), "aa": means["recall"], "kappa": float(kappa), **means}


def validation_scores(truth: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """The objectives, and the Brier score (lower is better), which breaks their ties."""
    overall = overall_scores(confusion_matrix(truth, probabilities.argmax(1), probabilities.shape[1]))
    return {name: overall[name] for name in SCORES} | {"brier": float(brier(truth, probabilities).mean())}


def brier(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each pixel's squared error."""
    return np.square(probabilities, dtype=np.float64).sum(1) - 2 * probabilities[np.arange(len(truth)), truth] + 1


def oa_interval(
    correct: np.ndarray, *groupings: np.ndarray, draws: int = 2000, showings: float = 1
) -> tuple[float, float]:
    """A 95% interval for OA from resampling whole groups, since neighbouring pixels are not independent.

    It spans the interval of each grouping, and Wilson's for independent pixels, which keeps it open at 0 and 1.
    `showings` is how many of the pixels show each place.
    """
    ends = [correct.mean(), *_wilson(correct.mean(), len(correct) / showings, 1.96)]
    rng = np.random.default_rng(0)
    for groups in groupings:
        group = np.unique(groups, return_inverse=True)[1]
        # Groups of the same size and score are drawn together, so a million single pixels are as quick as two.
        kinds, counts = np.unique(np.bincount(group) + 1j * np.bincount(group, correct), return_counts=True)
        totals = np.array([rng.multinomial(counts.sum(), counts / counts.sum()) @ kinds for _ in range(draws)])
        ends.extend(np.quantile(totals.imag / totals.real, [0.025, 0.975]))
    return max(0.0, float(min(ends))), min(1.0, float(max(ends)))


def new_ground_interval(correct: np.ndarray, *groupings: np.ndarray, showings: float = 1) -> tuple[float, float]:
    """A 95% interval for the OA of as much other ground. That is a sample too, so the variances of the two add.

    It spans, for each grouping, Wilson's interval at the size of sample that the groups' jackknife variance implies
    (Korn and Graubard, 1998). Errors come in clumps that a sample may miss, so it also allows for one more group,
    all wrong.
    """
    from scipy.special import stdtrit

    oa, pixels = float(correct.mean()), len(correct)
    ends = [oa]
    for groups in groupings:
        sizes = np.bincount(group := np.unique(groups, return_inverse=True)[1])
        if (count := len(sizes)) < 2:
            return 0.0, 1.0
        variance = np.square(np.bincount(group, correct - oa) / (pixels - sizes)).sum() * (count - 1) / count
        worth = min(pixels / showings, oa * (1 - oa) / variance if variance > 0 else np.inf)
        ends += [*_wilson(oa, worth / 2, stdtrit(count - 1, 0.975)), oa * count / (count + 1)]
    return max(0.0, float(min(ends))), min(1.0, float(max(ends)))


def _wilson(share: float, size: float, deviations: float) -> tuple[float, float]:
    pull = deviations**2 / size
    spread = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - spread) / (1 + pull), (share + pull / 2 + spread) / (1 + pull)
