import numpy as np
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from hsitune.data.image import Image, Pixels
from hsitune.methods import registry
from hsitune.methods.classical.base import Estimator
from hsitune.methods.storage import dump_method, load_method
from hsitune.training.context import Context
from tests.scenes import generate

NAMES = ["random_forest", "extra_trees", "decision_tree", "logistic", "naive_bayes", "qda"]
pytestmark = pytest.mark.filterwarnings("error")


def fit(model, counts, **options):
    """Fit on `counts` pixels of each class. Returns the image, the training pixels and all pixels."""
    cube, ids = generate(ids=range(1, len(counts) + 1), **options)
    cube[..., 0] = 7  # a constant band
    image, every = Image.of(cube), Pixels.of(ids).indexed(np.unique(ids))
    train = every[np.concatenate([np.flatnonzero(every.labels == label)[:n] for label, n in enumerate(counts)])]
    list(model.fit(image, train, len(counts), Context(seed=3)))
    return image, train, every


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", NAMES)
def test_probabilities_are_those_of_scikit_learn(name, classes):
    model = registry.find("model", name)(**({"pooling": 0} if name in ("qda", "naive_bayes") else {}))
    image, train, every = fit(model, [30, 50, 40, 60][:classes], noise=2.0)
    if name == "qda":
        reference = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=model.shrinkage)
    else:
        reference = model.make(3)
    reference.fit(model.inputs(image, train.rows, train.columns), train.labels)
    every = every[np.arange(1001)]
    expected = reference.predict_proba(model.inputs(image, every.rows, every.columns))
    loaded = load_method(dump_method(model))
    np.testing.assert_allclose(loaded.predict(image, every.rows, every.columns), expected, atol=1e-4)


@pytest.mark.parametrize("counts", [(1, 8, 8, 8), (1, 1, 1, 1)])
@pytest.mark.parametrize("name", NAMES)
def test_a_class_of_one_pixel_is_found_among_many_bands(name, counts):
    model = registry.find("model", name)()
    image, _, every = fit(model, counts, bands=100, noise=0.05)
    probabilities = model.predict(image, every.rows, every.columns)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-4)
    assert (probabilities[every.labels == 0].argmax(1) == 0).mean() > 0.8


def test_a_tree_that_never_splits_gives_the_class_shares():
    model = registry.find("model", "decision_tree")(leaf_size=50)
    image, _, every = fit(model, [10, 30])
    np.testing.assert_allclose(model.predict(image, every.rows[:3], every.columns[:3]), [[0.25, 0.75]] * 3)


def wrap(estimator):
    return type("Wrapped", (Estimator,), {"name": "wrapped", "make": lambda self, seed: estimator})()


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize(
    "estimator",
    [RidgeClassifier(), SVC(decision_function_shape="ovo"), OutputCodeClassifier(SVC(), code_size=4, random_state=0)],
)
def test_estimators_without_probabilities_keep_their_own_decisions(estimator, classes):
    model = wrap(estimator)
    image, _, every = fit(model, [20] * classes, noise=1.0)
    probabilities = model.predict(image, every.rows, every.columns)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-5)
    assert (probabilities.argmax(1) == estimator.predict(model.inputs(image, every.rows, every.columns))).all()


def test_size_counts_what_the_estimator_holds():
    small, large = (wrap(GradientBoostingClassifier(n_estimators=n, random_state=0)) for n in (2, 20))
    neighbours = wrap(KNeighborsClassifier())
    for model in (small, large, neighbours):
        fit(model, [40, 40], noise=2.0)
    assert large.size > 3 * small.size
    assert neighbours.size > 80 * 12
