import numpy as np
import pytest
from scipy.spatial import KDTree

from hsitune.data.labels import Labels
from hsitune.data.splits.nested import nested_split
from hsitune.data.splits.split import fields
from hsitune.errors import UserError
from tests.scenes import generate


def split_of(ids, folds=5, seed=0):
    return nested_split(Labels(ids.astype(np.int32)), np.ones(ids.shape, bool), folds, seed)


def distances(split, p=2):
    places = split.train.places
    return np.concatenate([KDTree(places[fit]).query(places[held], p=p)[0] for fit, held in split.folds])


def points(size, corner, count=200):
    rng, ids = np.random.default_rng(0), np.zeros((size, size), int)
    ids[np.divmod(rng.choice(corner**2, count, replace=False), corner)] = rng.integers(1, 5, count)
    return ids


def test_every_label_is_held_out_once_with_its_whole_field():
    ids = generate(size=(60, 60))[1]
    split = split_of(ids)
    assert len(split.train) == 3600
    assert sorted(np.concatenate([held for _, held in split.folds])) == list(range(3600))
    field = fields(ids)[split.train.rows, split.train.columns]
    for fit, held in split.folds:
        assert not set(field[fit]) & set(field[held])
        assert set(split.train.labels[fit]) == {1, 2, 3, 4}
    assert distances(split, np.inf).min() > 2
    assert not split.within_field


def test_a_class_of_one_field_is_cut_with_a_gap_and_marked():
    ids = np.zeros((40, 100), int)
    ids[:10], ids[30:, ::4] = 1, 2
    split = split_of(ids)
    assert split.within_field == (1,)
    assert distances(split, np.inf)[split.test.labels == 1].min() == 11
    assert "Class 1 is all or mostly one field, which was cut with a gap of 10" in split.notes[1]


def test_points_are_held_out_about_as_far_as_the_map_lies():
    everywhere, cornered = (np.median(distances(split_of(points(size, 100)))) for size in (100, 400))
    assert everywhere < 5
    assert cornered > 2 * everywhere


def test_a_rare_class_is_scored_and_a_lone_pixel_only_trains():
    ids = np.ones((96, 96), int)
    ids[40:43, 40:43], ids[90, 90] = 2, 3
    split = split_of(ids)
    assert np.bincount(split.test.labels).tolist() == [0, 9206, 9]
    assert all(set(split.train.labels[fit]) == {1, 2, 3} for fit, _ in split.folds)
    assert "Class 3 is one pixel" in split.notes[-1]


@pytest.mark.parametrize("seed", range(30))
def test_any_labels_leave_every_class_to_learn_from_in_every_fold(seed):
    rng = np.random.default_rng(seed)
    ids = np.zeros(rng.integers(4, 50, 2), int)
    for label in rng.integers(1, 6, rng.integers(2, 20)):
        (top, left), (height, width) = rng.integers(0, ids.shape), rng.integers(1, 12, 2)
        ids[top : top + height, left : left + width] = label
    split = split_of(ids, int(rng.integers(3, 11)), seed)
    for fit, held in split.folds:
        assert set(split.train.labels[fit]) == set(split.train.labels)
        assert not set(fit) & set(held)


def test_single_pixels_alone_cannot_be_scored():
    with pytest.raises(UserError, match="No class has two labelled pixels"):
        split_of(np.array([[1, 0, 2]]))
