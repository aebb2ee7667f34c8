import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.spatial.distance import cdist

from hsitune.data.labels import Labels
from hsitune.data.splits.proximity import overlap
from hsitune.data.splits.spatial import SpatialSplitter
from hsitune.data.splits.split import digest, fields
from tests.scenes import generate


def cut(ids, gap=10, folds=1, seed=0, share=0.6, polygons=None):
    return SpatialSplitter(Labels(ids.astype(np.int32), polygons=polygons), share, gap, seed).split(0.2, folds)


def least_distance(first, second):
    places = (np.column_stack([pixels.rows, pixels.columns]) for pixels in (first, second))
    return cdist(*places, "chebyshev").min(initial=np.inf)


def shared_fields(ids, first, second):
    numbers = fields(ids)
    return np.intersect1d(numbers[first.rows, first.columns], numbers[second.rows, second.columns])


@st.composite
def label_rasters(draw):
    """Overlapping rectangles, some eaten down to scattered pixels."""
    ids = np.zeros((draw(st.integers(1, 48)), draw(st.integers(1, 48))), np.int32)
    for _ in range(draw(st.integers(1, 10))):
        top, left = (draw(st.integers(0, length - 1)) for length in ids.shape)
        height, width = draw(st.integers(1, 30)), draw(st.integers(1, 30))
        ids[top : top + height, left : left + width] = draw(st.sampled_from([1, 2, 5, 300]))
    holes = np.random.default_rng(0).random(ids.shape) < draw(st.sampled_from([0, 0, 0.5, 0.9]))
    holes[top, left] = False
    return ids * ~holes


@settings(max_examples=30, deadline=None, derandomize=True)
@given(label_rasters(), st.integers(0, 12), st.integers(1, 4), st.integers(0, 99), st.floats(0.1, 0.9))
def test_no_window_is_shared_between_sets_and_every_class_is_trained(ids, gap, folds, seed, share):
    split = cut(ids, gap, folds, seed, share)
    classes = set(ids[ids > 0])
    assert least_distance(split.train, split.test) > gap
    assert set(split.train.labels) == classes
    for fit, held in split.folds:
        assert least_distance(split.train[fit], split.train[held]) > gap
        assert set(split.train.labels[fit]) == classes
    validated = [index for _, held in split.folds for index in held]
    assert len(set(validated)) == len(validated)
    for pixels in (split.train, split.test):
        assert (ids[pixels.rows, pixels.columns] == pixels.labels).all()
    cut_fields = np.isin(fields(ids), shared_fields(ids, split.train, split.test))
    assert set(split.within_field) == set(ids[cut_fields])


def test_distant_fields_go_whole_and_in_the_shares_asked_for():
    ids = np.zeros((200, 200), int)
    for number in range(100):
        top, left = number // 10 * 20, number % 10 * 20
        ids[top : top + 6, left : left + 6] = number % 4 + 1
    split = cut(ids)
    ((fit, held),) = split.folds
    assert len(split.train) + len(split.test) == 3600
    assert len(split.train) / 3600 == pytest.approx(0.6, abs=0.04)
    assert len(held) / len(split.train) == pytest.approx(0.2, abs=0.04)
    assert not len(shared_fields(ids, split.train[fit], split.train[held]))
    assert split.within_field == split.notes == ()


@pytest.mark.parametrize("seed", range(3))
def test_a_field_that_is_most_of_its_class_is_fitted_on(seed):
    ids = np.zeros((120, 100), int)
    for label, top in ((1, 0), (2, 70)):
        ids[top : top + 50, :50] = ids[top : top + 12, 70:82] = ids[top + 30 : top + 42, 70:82] = label
    split = cut(ids, seed=seed)
    assert [len(part) for part in (*split.folds[0], split.test)] == [5000, 288, 288]


def test_touching_polygons_go_whole():
    ids = np.repeat([1, 2], 20)[:, None] * np.ones(90, int)
    polygons = ids * 10 + np.arange(90) // 15
    split = cut(ids, gap=4, polygons=polygons)
    trained, tested = (set(polygons[part.rows, part.columns]) for part in (split.train, split.test))
    assert not trained & tested
    assert set(split.test.labels) == {1, 2}
    assert split.within_field == ()
    assert cut(ids, gap=4).within_field == (1, 2)


def test_a_class_too_small_to_cut_is_trained_on_and_named():
    ids = generate((80, 80), field=20)[1]
    ids[38:41, 38:41] = 9
    split = cut(ids)
    assert np.count_nonzero(split.train.labels == 9) == 9
    assert any("Class 9 is too small" in note and "neither validated nor tested" in note for note in split.notes)


def test_the_seed_alone_decides():
    ids = generate((60, 60))[1]
    first, again, other = (cut(ids, 4, seed=seed) for seed in (0, 0, 1))
    assert digest(first.train, first.validation, first.test) == digest(again.train, again.validation, again.test)
    assert digest(first.test) != digest(other.test)


@pytest.mark.parametrize("field", [1, 37])
def test_half_a_million_pixels_in_countless_fields(field):
    ids = np.random.default_rng(0).integers(1, 9, (720 // field + 1,) * 2).repeat(field, 0).repeat(field, 1)
    split = cut(ids)
    assert overlap(split.train, split.test[::7], 11) == 0
    assert len(split.train) + len(split.test) > 0.7 * ids.size
    assert 0.45 < len(split.train) / (len(split.train) + len(split.test)) < 0.75


def test_indian_pines_tests_all_but_its_three_smallest_classes(shared):
    ids = loadmat(shared / "indian_pines/Indian_pines_gt.mat")["indian_pines_gt"]
    split = cut(ids)
    assert set(range(1, 17)) - set(split.test.labels) == {1, 7, 9}
    assert split.within_field == (4, 8, 13, 16)
    assert len(split.train) + len(split.test) > 0.65 * 10_249


def test_salinas_a_has_every_strip_in_every_set(shared):
    split = cut(loadmat(shared / "salinas_a/SalinasA_gt.mat")["salinasA_gt"])
    assert set(split.validation.labels) == set(split.test.labels) == set(split.within_field) == {1, 10, 11, 12, 13, 14}
