"""What every selector promises, and what the supervised ones add."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from hsitune.data.image import Image, Pixels
from hsitune.methods import registry
from hsitune.methods.base import Shape
from hsitune.methods.selectors.base import Selector
from hsitune.methods.selectors.bhattacharyya import Classes
from hsitune.methods.selectors.wilks import wilks_order
from hsitune.methods.storage import dump_method, load_method
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import Validation
from hsitune.spec.plan import make_plan
from hsitune.training.context import Context
from tests.scenes import generate, training_set

REDUCERS = [method for method in registry.methods("reduce") if method.__module__.startswith("hsitune.methods")]
SELECTORS = [method.name for method in REDUCERS if issubclass(method, Selector)]
SUPERVISED = [method.name for method in REDUCERS if method.supervised]


def fit(name, image, labels, seed=0, **params):
    method = registry.find("reduce", name)
    small = {"epochs": 1, "samples": 32, "width": 2, "patch": 5, "regions": 6}
    reducer = method(**{key: value for key, value in small.items() if key in method.parameters} | params)
    train = Pixels.of(labels * image.valid)
    reducer.fit(image, train.indexed(np.unique(train.labels)) if method.supervised else None, Context(seed))
    return reducer


def awkward_scenes():
    cube, labels = generate((12, 12), bands=5, ids=(1, 2), field=6)
    yield "five bands", Image.of(cube), labels
    yield "four pixels", Image.of(cube[:2, 5:7]), labels[:2, 5:7]
    yield "one row", Image.of(cube[:1]), labels[:1]
    yield "copied bands", Image.of(cube[..., [0, 0, 0, 3, 3]]), labels
    yield "a constant band", Image.of(cube * [1, 1, 0, 1, 1]), labels
    islands = np.zeros((12, 12), bool)
    islands[::2, ::2] = True
    yield "islands", Image(cube * islands[..., None], islands), labels


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", [method.name for method in REDUCERS if method.name not in ("none", "mnf")])
def test_awkward_scenes_give_exactly_the_bands_asked_for(name):
    for case, image, labels in awkward_scenes():
        for count in (1, 3, 5):
            if registry.find("reduce", name)(n_bands=count).problem(Shape(5, 2)):
                continue
            reducer = fit(name, image, labels, n_bands=count)
            reduced = reducer.apply(image).values
            assert reduced.shape[2] == count and np.isfinite(reduced).all(), case
            if name in SELECTORS:
                assert len(set(reducer.selected) & set(range(5))) == count, case


@pytest.mark.parametrize("name", SELECTORS)
def test_the_bands_depend_on_the_seed_and_the_valid_pixels_alone(name):
    cube, labels = generate((20, 20), bands=24, field=5)
    valid = np.ones((20, 20), bool)
    valid[:, 9] = valid[4] = False
    images = [Image(np.where(valid[..., None], cube, np.float32(fill)), valid) for fill in (0, 1e4)]
    first, again = (fit(name, image, labels, seed=3, n_bands=6) for image in images)
    assert first.selected.tolist() == again.selected.tolist()
    if first.deterministic:
        assert fit(name, images[0], labels, seed=4, n_bands=6).selected.tolist() == first.selected.tolist()
    if "n_bands" in first.after_fit:
        reused = load_method(dump_method(first), n_bands=9)
        assert reused.selected.tolist() == fit(name, images[0], labels, seed=3, n_bands=9).selected.tolist()


def test_uniform_takes_the_middle_of_equal_parts():
    cube, labels = generate((4, 4), bands=20)
    assert fit("uniform", Image.of(cube), labels, n_bands=4).selected.tolist() == [2, 7, 12, 17]


def test_a_saved_set_is_not_chosen_again(monkeypatch):
    cube, labels = generate((8, 8))
    selector = fit("ocf", Image.of(cube), labels, n_bands=4)
    monkeypatch.setattr(type(selector), "choose", lambda self: np.arange(4))
    assert load_method(dump_method(selector)).selected.tolist() == selector.selected.tolist() != [0, 1, 2, 3]


def correlated_classes():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [40, 60, 90])
    return (rng.normal(size=(190, 8)) + 0.7 * rng.normal(size=(3, 8))[labels]) @ rng.normal(size=(8, 8)), labels


def test_wilks_adds_the_band_that_lowers_the_ratio_of_determinants_most():
    spectra, labels = correlated_classes()
    within = sum(np.cov(spectra[labels == label].T, bias=True) * np.mean(labels == label) for label in range(3))
    total = np.cov(spectra.T, bias=True)
    order = []
    for _ in range(6):
        options = {band: np.ix_([*order, band], [*order, band]) for band in range(8) if band not in order}
        order.append(min(options, key=lambda b: np.linalg.det(within[options[b]]) / np.linalg.det(total[options[b]])))
    assert wilks_order(spectra, labels)[:6].tolist() == order


def test_bhattacharyyas_updates_equal_the_bound_computed_afresh(monkeypatch):
    monkeypatch.setattr("hsitune.methods.selectors.bhattacharyya.PAIRS_AT_ONCE", 2)
    spectra, labels = correlated_classes()
    classes = Classes.of([spectra[labels == label] for label in range(3)], np.bincount(labels), 0.5)

    def bound(bands):
        total = 0
        for pair in map(list, combinations(range(3), 2)):
            gap, spread = np.subtract(*classes.means[pair])[bands], classes.covariances[pair].mean(0)[bands][:, bands]
            total += np.sqrt(classes.sizes[pair].prod()) * np.exp(-gap @ np.linalg.solve(spread, gap) / 8)
        return np.log(total)

    chosen, others = [5, 0, 3], [1, 2, 4, 6, 7]
    assert classes.bounds(chosen, False)[0, others] == pytest.approx([bound([*chosen, band]) for band in others])
    swapped = [[bound([*(set(chosen) - {out}), band]) for band in others] for out in chosen]
    assert classes.bounds(chosen, True)[:, others] == pytest.approx(np.array(swapped))


def test_swapping_drops_a_band_that_later_ones_make_needless():
    rng = np.random.default_rng(0)
    labels = np.indices((30, 30))[1] // 15 + 1
    noise = rng.normal(size=(30, 30, 4))
    # Band 0 is the best alone, but 1 and 2 share their noise, so that their difference is nearly clean.
    cube = np.dstack([labels + noise[..., 0], labels + 2 * noise[..., 1], 2 * noise[..., 1] + 0.1 * noise[..., 2]])
    assert fit("wilks", Image.of(cube), labels, n_bands=2).selected.tolist() == [0, 1]
    assert fit("bhattacharyya", Image.of(cube), labels, n_bands=2).selected.tolist() == [1, 2]


@pytest.mark.parametrize("name", SUPERVISED)
def test_a_supervised_stage_is_handed_each_folds_training_labels_alone(name, monkeypatch):
    method, seen = registry.find("reduce", name), []
    original = method.fit

    def spy(self, image, train, context):
        seen.append({*zip(train.rows, train.columns, strict=True)})
        original(self, image, train, context)

    monkeypatch.setattr(method, "fit", spy)
    data = training_set(*generate(), folds=3)
    list(Validation({"reduce": name, "reduce.n_bands": 2, "model": "knn"}, data, "oa", Context(), Cache()))
    fitted_on = [data.pixels[part] for part, _ in data.folds]
    assert seen == [{*zip(pixels.rows, pixels.columns, strict=True)} for pixels in fitted_on]


@pytest.mark.parametrize("name", SUPERVISED)
def test_scrambled_validation_labels_leave_a_supervised_stage_as_it_was(name):
    data = training_set(*generate(bands=30, noise=2))
    ((fitted_on, held),) = data.folds

    def output(scrambled):
        labels = data.pixels.labels.copy()
        labels[scrambled] = np.random.default_rng(0).permutation(labels[scrambled])
        changed = replace(data, pixels=replace(data.pixels, labels=labels))
        trial = Validation({"reduce": name, "reduce.n_bands": 3, "model": "knn"}, changed, "oa", Context(), Cache())
        list(trial)
        return trial.pipeline.reduce.apply(data.image).values

    assert np.array_equal(output(held), untouched := output(held[:0]))
    assert not np.array_equal(output(fitted_on), untouched)


def test_wilks_beats_even_spacing_on_indian_pines():
    plan = make_plan("fifteen_bands", ["search.repeats=1"])
    (data,) = plan.training_sets(plan.splits)
    scores = {}
    for name in ("uniform", "wilks"):
        *_, progress = Validation({"reduce": name, "model": "svm"}, data, "oa", Context(), Cache())
        scores[name] = progress.scores["oa"]
    assert scores["wilks"] > scores["uniform"] > 0.75


@pytest.mark.parametrize(
    ("spec", "rows"),
    [
        ("paper_001_comparison", 103),
        ("paper_001_sparsity", 24),
        ("paper_001_ablations", 36),
        ("paper_003_reducers", 54),
    ],
)
def test_a_papers_spec_has_a_row_for_each_cell_of_its_table(spec, rows):
    assert len(make_plan(spec, ["search.repeats=1"]).groups) == rows
