"""The feature reducers against scikit-learn's, on pixels that neither was fitted on."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn import decomposition, discriminant_analysis, manifold

from hsitune.data.image import Image, Pixels
from hsitune.methods import registry
from hsitune.methods.storage import dump_method, load_method
from hsitune.training.context import Context


def mixtures(pixels, seed):
    """Three sources that are not Gaussian, mixed into ten bands that each have their own noise."""
    rng = np.random.default_rng(seed)
    sources = rng.uniform(-1, 1, (pixels, 3))
    clean = (sources * [4, 2, 1]) @ np.random.default_rng(9).normal(size=(3, 10))
    return (5 + clean + rng.normal(size=(pixels, 10)) * np.linspace(0.05, 0.3, 10)).astype(np.float32), sources


def reduce(name, known, unknown, labels=None, **params):
    """Through the saved form, which holds only arrays."""
    reducer = registry.find("reduce", name)(**params)
    train = None if labels is None else Pixels(0 * labels, np.arange(len(labels)), labels)
    reducer.fit(Image.of(known[None]), train, Context())
    assert all(isinstance(value, np.ndarray) for value in reducer.state().values())
    return load_method(dump_method(reducer)).transform(unknown)


@pytest.mark.parametrize(
    ("name", "reference", "params", "gain"),
    [
        ("pca", decomposition.PCA(3), {}, 1),
        ("svd", decomposition.TruncatedSVD(3, algorithm="arpack"), {}, 1),
        ("fa", decomposition.FactorAnalysis(3, tol=1e-4, svd_method="lapack"), {}, 1),
        ("isomap", manifold.Isomap(n_neighbors=12, n_components=3), {"landmarks": 400}, 1),
        ("lle", manifold.LocallyLinearEmbedding(n_neighbors=12, n_components=3, eigen_solver="dense"), {}, 20),
    ],
)
def test_it_equals_scikit_learns_up_to_sign(name, reference, params, gain):
    (known, _), (unknown, _) = mixtures(400, 0), mixtures(100, 1)
    ours = reduce(name, known, unknown, n_bands=3, **params)
    theirs = gain * reference.fit(known.astype(float)).transform(unknown.astype(float))
    tolerance = 0.03 if name == "fa" else 1e-3  # both stop short of the optimum
    assert ours * np.sign((ours * theirs).sum(0)) == pytest.approx(theirs, abs=tolerance)


def test_ica_recovers_the_sources():
    (known, _), (unknown, sources) = mixtures(2000, 0), mixtures(500, 1)
    correlations = np.corrcoef(reduce("ica", known, unknown, n_bands=3).T, sources.T)[:3, 3:]
    assert np.abs(correlations).max(0).min() > 0.98


def test_lda_spans_scikit_learns_discriminants():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=6000)
    spectra = (rng.normal(size=(6000, 6)) + rng.normal(size=(3, 6))[labels]) @ (np.eye(6) + 0.2)
    ours = reduce("lda", spectra, spectra.astype(np.float32), labels, n_bands=2)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis().fit_transform(spectra, labels)
    assert subspace_angles(ours, theirs).max() < 0.02


def test_isomap_with_few_landmarks_keeps_the_leading_components():
    (known, _), (unknown, _) = mixtures(400, 0), mixtures(100, 1)
    few, every = (reduce("isomap", known, unknown, n_bands=2, landmarks=count) for count in (60, 400))
    assert subspace_angles(few - few.mean(0), every - every.mean(0)).max() < 0.2


def test_isomap_joins_clusters_that_share_no_neighbour():
    known, _ = mixtures(100, 0)
    known[50:] += 100
    first = reduce("isomap", known, known, n_bands=1)[:, 0]
    assert abs(first[:50].mean() - first[50:].mean()) > 300
