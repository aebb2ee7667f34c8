import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from hsitune.methods.classical import svm
from hsitune.methods.classical.knn import KNN
from hsitune.training.context import Context


def overlapping(classes, count):
    rng = np.random.default_rng(0)
    labels = np.arange(count + 2000) % classes
    features = (rng.normal(size=(classes, 8))[labels] + rng.normal(size=(len(labels), 8))).astype(np.float32)
    return features[:count], labels[:count], features[count:]


@pytest.mark.parametrize("largest_matrix", [5000, 10])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("classes", [2, 6])
def test_svm_agrees_with_libsvm(classes, kernel, largest_matrix, monkeypatch):
    monkeypatch.setattr(svm, "LARGEST_MATRIX", largest_matrix)
    features, labels, queries = overlapping(classes, 240)
    ours = svm.SVM(kernel=kernel, C=3, gamma=0.5)
    ours.learn(features, labels, Context())
    theirs = SVC(kernel=kernel, C=3, gamma=0.5 / 8, coef0=1, decision_function_shape="ovo").fit(features, labels)

    decisions = ours.decisions(queries)[np.triu_indices(classes, 1)].T
    expected = theirs.decision_function(queries).reshape(len(queries), -1) * (-1 if classes == 2 else 1)
    np.testing.assert_allclose(decisions, expected, atol=0.02)
    agree = ours.probabilities(queries).argmax(1) == theirs.predict(queries)
    undefeated = (ours.decisions(queries).min(1) > 0.02).any(0)  # elsewhere LIBSVM breaks ties by the classes' order
    assert agree[undefeated].all()
    assert agree.mean() > 0.95


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(("classes", "k"), [(2, 1), (6, 7)])
def test_knn_agrees_with_scikit_learn(classes, k, weights):
    features, labels, queries = overlapping(classes, 240)
    ours = KNN(k=k, weights=weights)
    ours.seen_ = np.arange(classes)
    ours.learn(features, labels, Context())
    expected = KNeighborsClassifier(k, weights=weights).fit(features, labels).predict_proba(queries)
    assert np.isclose(ours.probabilities(queries), expected, atol=1e-3).all(1).mean() > 0.999
