"""How `space: auto` fits a setting to the data and the split, and how it first tries a method."""

from typing import Any

from hsitune.methods.base import Method
from hsitune.methods.classifier import PixelClassifier
from hsitune.methods.networks.base import Network
from hsitune.methods.parameters import Range
from hsitune.methods.reducers.base import SizedReducer
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.spec.plan import Group, Plan
from hsitune.spec.space import Option, Setting, Space
from hsitune.spec.starts import nearest_settings, same_methods

MOST_PIXELS = 1500  # that a slow classifier takes in a fold of a trial
MOST_IN_REFIT = 10_000
FEWEST_BANDS = 12  # to which a reducer is cut, where a large scene has no room for their stack
WIDEST_PATCH = 11  # in a network's first trial
PASSES = 20_000  # training pixels × epochs in a network's trial; a GPU gets three times as many
# These are tried before the other networks, as they are cheap or did well with few labels.
FIRST_NETWORKS = ("mdl_cross", "cnn", "hslinet", "amamnet", "ssftt", "dbctnet")


def stage(which: str, name: str, **values: Any) -> Params:
    return {which: name} | {f"{which}.{key}": value for key, value in values.items()}


BASELINE = stage("model", "svm")


def fitted(space: Space, params: Params, pixels: int) -> Setting:
    """The nearest setting that suits the bands, the window limit and that many training pixels."""
    pipeline = Pipeline.of(params)
    while isinstance(pipeline.reduce, SizedReducer) and pipeline.filter.problem(pipeline.reduced(space.shape)):
        if pipeline.reduce.n_bands <= FEWEST_BANDS:
            break
        pipeline.reduce.n_bands = pipeline.reduce.n_bands * 3 // 4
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


def earlier_settings(plan: Plan, group: Group) -> list[Setting]:
    """Those of `search.start_from`, as far as they suit the group's space. `auto` takes values beyond its ranges."""
    pixels, found = len(plan.splits[group.split].train), []
    for params, nearest in nearest_settings(group.space, plan.past.starts):
        whole = params if same_methods(params, nearest.params) else nearest.params
        found.append(fitted(group.space, whole, pixels) if plan.spec.steered else nearest)
    return [setting for setting in found if not setting.problem]


def starting_settings(plan: Plan, group: Group) -> list[Setting]:
    """An earlier study's, the baseline and the portfolio, as far as they can run."""
    pixels = len(plan.splits[group.split].train)
    settings = (fitted(group.space, params, pixels) for params in (BASELINE, *plan.portfolio))
    return earlier_settings(plan, group) + [setting for setting in settings if not setting.problem]


def for_refit(params: Params) -> Params:
    """The sample that kept a trial quick gives way to far more pixels."""
    return params | {"model.most_pixels": MOST_IN_REFIT} if params.get("model.most_pixels") == MOST_PIXELS else params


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
    return stage("reduce", "mnf", n_bands=max(20, method.min_bands)) | stage("model", method.name, **recipe)
