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
    right = probabilities[np.arange(len(truth)), truth]
    brier = np.square(probabilities, dtype=np.float64).sum(1) - 2 * right + 1
    return {name: overall[name] for name in SCORES} | {"brier": float(brier.mean())}


def oa_interval(correct: np.ndarray, blocks: np.ndarray, draws: int = 1000) -> tuple[float, float]:
    """A 95% interval for OA from resampling whole blocks, since neighbouring pixels are not independent."""
    block = np.unique(blocks, return_inverse=True)[1]
    sizes, hits = np.bincount(block), np.bincount(block, correct)
    if len(sizes) < 2:
        return 0.0, 1.0
    rng = np.random.default_rng(0)
    samples = (rng.integers(len(sizes), size=len(sizes)) for _ in range(draws))
    low, high = np.quantile([hits[sample].sum() / sizes[sample].sum() for sample in samples], [0.025, 0.975])
    return float(low), float(high)
