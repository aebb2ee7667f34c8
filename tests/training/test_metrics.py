import numpy as np
import pytest
from sklearn import metrics

from hsitune.training.metrics import (
    class_scores,
    confusion_matrix,
    new_ground_interval,
    overall_scores,
    validation_scores,
)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("seed", range(3))
def test_scores_agree_with_scikit_learn(seed):
    """Class 4 is never predicted, and class 5 never true."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(5, 400, p=[0.5, 0.25, 0.15, 0.05, 0.05])
    predicted = np.where((rng.random(400) < 0.7) & (truth != 4), truth, rng.choice([0, 1, 2, 3, 5], 400))
    confusion = confusion_matrix(truth, predicted, 6)
    assert (confusion == metrics.confusion_matrix(truth, predicted)).all()

    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, predicted, average=None, zero_division=0)
    specificity = np.array([metrics.recall_score(truth != label, predicted != label) for label in range(6)])
    expected = {"precision": precision, "recall": recall, "specificity": specificity, "f1": f1}
    expected["g_mean"] = np.sqrt(recall * specificity)
    for name, values in class_scores(confusion).items():
        assert values == pytest.approx(expected[name])
    assert overall_scores(confusion) == pytest.approx(
        {
            "oa": metrics.accuracy_score(truth, predicted),
            "aa": metrics.balanced_accuracy_score(truth, predicted),
            "kappa": metrics.cohen_kappa_score(truth, predicted),
        }
        | {name: values[:5].mean() for name, values in expected.items()}
    )


def test_the_brier_score_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth, probabilities = rng.integers(4, size=50), rng.dirichlet(np.ones(4), 50)
    expected = metrics.brier_score_loss(truth, probabilities)
    assert validation_scores(truth, probabilities)["brier"] == pytest.approx(expected)


def test_the_interval_for_new_ground_holds_another_sample_of_fields():
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        field = np.repeat(np.arange(25), rng.integers(20, 200, 25))
        ours, theirs = (rng.random(len(field)) < rng.beta(2, 0.7, 25)[field] for _ in "ab")
        low, high = new_ground_interval(ours, field)
        held.append(low <= theirs.mean() <= high)
    assert 0.92 < np.mean(held) < 0.99
