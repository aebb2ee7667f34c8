"""The pool of settings that the portfolio is chosen from."""

import itertools
import random

from hsitune.pipeline.pipeline import Params
from hsitune.search.auto.portfolio import stage

REDUCERS = [
    *[stage("reduce", "mixed", n_bands=count) for count in (36, 60)],
    stage("reduce", "pca", n_bands=20),
    *[stage("reduce", "mnf", n_bands=count) for count in (20, 50)],
    stage("reduce", "normalised", n_bands=20),
    stage("reduce", "normalised", n_bands=40, basis="mnf"),
    stage("reduce", "derivative", n_bands=24),
]
FILTERS = [
    stage("filter", "none"),
    stage("filter", "multiscale", radius=3, scales=2),
    stage("filter", "multiscale", radius=10, scales=3),
    stage("filter", "multiscale", radius=30, scales=3),
    stage("filter", "edge_preserving", radius=3, contrast=1.5),
    stage("filter", "edge_preserving", radius=24, passes=5, contrast=2.5),
]
MODELS = [
    stage("model", "kernel_ridge", gamma=0.3, alpha=0.01),
    stage("model", "kernel_ridge", gamma=0.5, alpha=0.1, metric="whitened"),
    stage("model", "kernel_ridge", gamma=0.5, alpha=0.02, metric="relevance"),
    stage("model", "kernel_ridge", kernel="rbf", gamma=1.0, alpha=0.03),
    stage("model", "shrunken_lda", shrinkage=0.03),
    stage("model", "shrunken_lda", shrinkage=0.3),
    stage("model", "logistic", C=0.03, iterations=50),
    stage("model", "logistic", C=1.0, iterations=60),
    stage("model", "svm", C=3.0, gamma=0.5),
    stage("model", "svm", C=50.0, gamma=0.5),
    stage("model", "extra_trees", trees=60),
    stage("model", "pixel_mlp"),
]
PLAIN = [
    stage("model", "svm"),
    stage("model", "svm", C=1000.0, gamma=0.1),
    stage("model", "shrunken_lda", shrinkage=0.001),
    stage("model", "kernel_ridge", kernel="rbf", gamma=0.3, alpha=0.001),
    stage("reduce", "pca", n_bands=12) | stage("model", "logistic", C=100.0, iterations=100, scaling="root"),
    stage("reduce", "normalised", n_bands=12) | stage("model", "logistic", C=100.0, iterations=100, scaling="root"),
    stage("reduce", "normalised", n_bands=12) | stage("model", "svm", C=300.0, gamma=0.2, scaling="global"),
    stage("reduce", "mixed", n_bands=24) | stage("model", "boosted_trees"),
    stage("reduce", "mnf", n_bands=20) | FILTERS[4] | stage("model", "qda", pooling=300.0),
    stage("reduce", "mnf", n_bands=50) | stage("model", "shrunken_lda", vote=3),
]


# A second grid, which reaches further each way.
MORE_REDUCERS = [
    *[stage("reduce", "mixed", n_bands=count) for count in (18, 48, 90, 90)],
    *[stage("reduce", "mnf", n_bands=count) for count in (35, 90)],
    stage("reduce", "normalised", n_bands=70, basis="mnf"),
    stage("reduce", "derivative", n_bands=50, step=6),
    stage("reduce", "pca", n_bands=50),
]
MORE_FILTERS = [
    stage("filter", "none"),
    stage("filter", "multiscale", radius=1, scales=1),
    stage("filter", "multiscale", radius=5, scales=1, contrast=1.5),
    stage("filter", "multiscale", radius=20, scales=2, contrast=2.0, sharpness=2.0),
    stage("filter", "edge_preserving", radius=2, contrast=3.0),
    stage("filter", "edge_preserving", radius=7, contrast=1.2, guides=10),
    stage("filter", "edge_preserving", radius=40, passes=6, contrast=1.5, guides=10),
]
MORE_MODELS = [
    stage("model", "kernel_ridge", gamma=0.3, alpha=0.003, metric="relevance", landmarks=1200),
    stage("model", "kernel_ridge", gamma=0.3, alpha=0.03, metric="whitened", landmarks=1200),
    stage("model", "kernel_ridge", gamma=1.0, alpha=1.0, metric="whitened"),
    stage("model", "kernel_ridge", kernel="rbf", gamma=0.5, alpha=0.3, metric="whitened"),
    stage("model", "kernel_ridge", kernel="rbf", gamma=1.0, alpha=0.01, metric="relevance"),
    stage("model", "shrunken_lda", shrinkage=0.1),
    stage("model", "logistic", C=0.005, iterations=40),
    stage("model", "svm", C=10.0, gamma=0.15),
    stage("model", "qda", pooling=500.0, shrinkage=0.1),
    stage("model", "extra_trees", trees=60, band_share=0.25),
]
MORE_PLAIN = [
    stage("reduce", reducer, n_bands=count) | model
    for reducer, count in (("pca", 6), ("normalised", 6), ("mixed", 24))
    for model in (
        stage("model", "logistic", C=1000.0, iterations=200),
        stage("model", "svm", C=300.0, gamma=0.1, scaling="global"),
    )
]


def _grid(reducers: list[Params], filters: list[Params], models: list[Params], each: int, seed: int) -> list[Params]:
    """`each` models for every reducer and filter, all drawn about as often."""
    rng = random.Random(seed)
    drawn = itertools.chain.from_iterable(rng.sample(models, len(models)) for _ in itertools.count())
    cells = itertools.product(reducers, filters, range(each))
    return [reduce | smooth | next(drawn) | {"model.scaling": "root"} for reduce, smooth, _ in cells]


def settings() -> list[Params]:
    first, second = _grid(REDUCERS, FILTERS, MODELS, 2, 0), _grid(MORE_REDUCERS, MORE_FILTERS, MORE_MODELS, 1, 1)
    return PLAIN + first + second + MORE_PLAIN
