"""The settings that `space: auto` starts from, and how it fits any setting to the data and the split."""

from typing import Any

from hsitune.methods.base import Method
from hsitune.methods.classifier import PixelClassifier
from hsitune.methods.network import Network
from hsitune.methods.parameters import Range
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.spec.space import Option, Setting, Space

MOST_PIXELS = 1500  # that a slow classifier takes in a fold of a trial
WIDEST_PATCH = 11  # in a network's first trial
PASSES = 20_000  # training pixels × epochs in a network's trial; a GPU gets three times as many
# These are tried before the other networks, as they are cheap or did well with few labels.
FIRST_NETWORKS = ("mdl_cross", "cnn", "hslinet", "amamnet", "ssftt", "dbctnet")


def stage(which: str, name: str, **values: Any) -> Params:
    return {which: name} | {f"{which}.{key}": value for key, value in values.items()}


def _mnf(n_bands: int) -> Params:
    return stage("reduce", "mnf", n_bands=n_bands)


def _edges(radius: int, passes: int, contrast: float, guides: int, sharpness: float = 1.0) -> Params:
    values = {"radius": radius, "passes": passes, "contrast": contrast, "guides": guides, "sharpness": sharpness}
    return stage("filter", "edge_preserving", **values)


BASELINE = stage("model", "svm")
# These carry over to fields that they were not trained on, and fit the default gap.
STEADY = (
    stage("model", "svm", vote=5),
    _mnf(20) | _edges(5, 3, 3.0, 5) | stage("model", "qda", pooling=1000.0),
    _mnf(30) | _edges(3, 2, 3.0, 5) | stage("model", "extra_trees", vote=2),
    stage("model", "logistic", iterations=100, vote=5),
    stage("model", "svm", C=1000.0, gamma=0.1, vote=5),
    stage("model", "svm", C=10.0, gamma=3.0, vote=5),
)
# These smooth over whole fields, which pays where every field has a few labels.
WIDE = (
    _mnf(60) | _edges(30, 5, 2.2, 8) | BASELINE,
    _mnf(30) | _edges(30, 5, 3.0, 8, 2.0) | BASELINE,
    _mnf(45) | _edges(36, 3, 3.0, 2) | BASELINE,
    _mnf(45) | _edges(36, 3, 3.0, 2) | stage("model", "extra_trees"),
    _mnf(20) | _edges(12, 3, 3.0, 4) | BASELINE,
    _mnf(20) | _edges(12, 3, 3.0, 4) | stage("model", "logistic", C=10.0, iterations=100),
    stage("reduce", "pca", n_bands=20) | _edges(6, 2, 2.0, 3) | stage("model", "svm", gamma=0.3),
)


def fitted(space: Space, params: Params, pixels: int) -> Setting:
    """The nearest setting that suits the bands, the window limit and that many training pixels."""
    pipeline = Pipeline.of(params)
    for method, given in pipeline.inputs(space.shape):
        vars(method).update(method.defaults_for(given))
    if isinstance(pipeline.model, PixelClassifier):
        pipeline.model.most_pixels = MOST_PIXELS if pixels > MOST_PIXELS and not pipeline.model.quick else 0
    while pipeline.window > space.widest:
        narrowable: list[Method] = [method for method in pipeline.stages if method.narrower()]
        if narrowable:
            widest = max(narrowable, key=lambda method: method.window)
            vars(widest).update(widest.narrower()[0])
        elif pipeline.filter.name != "none":
            pipeline.filter = Pipeline.of(BASELINE).filter
        else:
            break
    return space.complete(0, pipeline.params)


def first_try(option: Option, parent: Params, pixels: int, gpu: bool) -> Params:
    """The parent's setting with one stage's method replaced. A network gets a short schedule and no filter."""
    method = option.method
    if not issubclass(method, Network):
        kept = {key: value for key, value in parent.items() if key.partition(".")[0] != method.stage}
        domains = option.domains.items()  # a learned selector's space holds a shorter schedule than its paper's
        inside = {key: area.extremes[0] for key, area in domains if method.parameters[key].default not in area}
        return kept | stage(method.stage, method.name, **inside)
    default, scale, rates = method(), 3 if gpu else 1, option.domains.get("lr")
    recipe = {
        "epochs": min(30 * scale, max(5, PASSES * scale // pixels)),
        "patch": max(method.min_patch, min(default.patch, WIDEST_PATCH)),
        "batch_size": min(default.batch_size, 64),
        "lr": max(default.lr, rates.high / 2) if isinstance(rates, Range) else default.lr,
        "schedule": "cosine",
        "warmup": 0.2,
        "augment": True,
        "label_smoothing": 0.1,
    }
    return _mnf(max(20, method.min_bands)) | stage("model", method.name, **recipe)
