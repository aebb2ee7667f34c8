import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge as TheirRidge

from hsitune.methods.classical.kernel_ridge import SLOPE, KernelRidge
from hsitune.methods.classical.pixel_mlp import PixelMLP
from hsitune.methods.classical.shrunken_lda import ShrunkenLDA
from hsitune.training.context import Context


def samples(count, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    return (rng.normal(size=(count, 6)) + 1.5 * np.eye(6)[labels]).astype("f"), labels


def learned(model, features, labels):
    model.learn(features, labels, Context())
    return model


def test_kernel_ridge_is_scikit_learns_on_centred_indicators():
    (features, labels), (others, _) = samples(150), samples(50, seed=1)
    theirs = TheirRidge(alpha=0.1, kernel="rbf", gamma=0.7 / features.var(0).sum())
    fitted = theirs.fit(features, np.eye(3)[labels] - 1 / 3).predict(others)
    ours = learned(KernelRidge(kernel="rbf", gamma=0.7, alpha=0.1), features, labels)
    assert_allclose(ours.probabilities(others), softmax(SLOPE * fitted, 1), atol=1e-3)


def test_past_its_landmarks_kernel_ridge_still_learns_from_every_pixel():
    (features, labels), (others, _) = samples(1500), samples(300, seed=1)

    def found(pixels, landmarks):
        model = KernelRidge(kernel="rbf", alpha=0.3, landmarks=landmarks)
        return learned(model, features[:pixels], labels[:pixels]).probabilities(others)

    exact = found(1500, 1500)
    assert np.abs(found(1500, 150) - exact).mean() < np.abs(found(150, 150) - exact).mean() / 4


@pytest.mark.parametrize("metric", ["relevance", "whitened"])
def test_a_learned_metric_sees_past_loud_noise(metric):
    (features, labels), (others, truth) = samples(90), samples(900, seed=1)
    loud = np.float32([1, 1, 1, 6, 6, 6])
    models = (learned(KernelRidge(metric=each), features * loud, labels) for each in (metric, "plain"))
    ours, plain = ((model.probabilities(others * loud).argmax(1) == truth).mean() for model in models)
    assert ours > plain


def test_shrunken_lda_decides_as_scikit_learns_does():
    (features, labels), (others, _) = samples(100), samples(500, seed=1)
    theirs = LinearDiscriminantAnalysis("lsqr", shrinkage=0.3).fit(features, labels).predict(others)
    assert (learned(ShrunkenLDA(shrinkage=0.3), features, labels).probabilities(others).argmax(1) == theirs).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_the_perceptrons_arrays_give_scikit_learns_probabilities(classes):
    features, labels = samples(100, classes)
    ours = learned(PixelMLP(updates=30), features, labels)
    assert_allclose(ours.probabilities(features), ours.make(0).fit(features, labels).predict_proba(features), atol=1e-5)
