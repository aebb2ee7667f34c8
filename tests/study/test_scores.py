import numpy as np
import pytest

from hsitune.data.image import Pixels
from hsitune.report.terminal.summary import class_table
from hsitune.study.scores import score
from tests.scenes import generate


def interval(ids, right):
    truth = Pixels.of(ids)
    scores = score(truth, np.where(right[truth.rows, truth.columns], truth.labels, 99), ids, {})
    assert scores.oa_interval[0] <= scores.oa <= scores.oa_interval[1]
    return scores.oa_interval


def patchy(seed, share=0.8):
    """Right or wrong a whole 10 × 10 square at a time."""
    return (np.random.default_rng(seed).random((8, 8)) < share).repeat(10, 0).repeat(10, 1)


LAYOUTS = {
    "many fields": generate((80, 80))[1],
    "one field a class": np.arange(80)[:, None] // 20 + np.ones(80, int),
    "scattered pixels": generate((80, 80))[1] * (np.indices((80, 80)) % 2).all(0),
    "scrambled": np.random.default_rng(0).integers(1, 9, (80, 80)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_interval_covers_the_true_accuracy_when_errors_come_in_patches(layout):
    intervals = np.array([interval(LAYOUTS[layout], patchy(seed)) for seed in range(20)])
    assert np.count_nonzero((intervals[:, 0] <= 0.8) & (intervals[:, 1] >= 0.8)) >= 17
    assert 0.12 < np.median(np.diff(intervals)) < 0.3  # for independent pixels it would be 0.02 to 0.04


def test_independent_errors_give_a_narrow_interval():
    low, high = interval(LAYOUTS["scrambled"], np.random.default_rng(0).random((80, 80)) < 0.8)
    assert 0.015 < high - low < 0.03


def test_a_perfect_score_on_few_pixels_is_not_certain():
    low, high = interval(np.array([[1] * 5 + [2] * 5]), np.ones((1, 10), bool))
    assert (low, high) == pytest.approx((0.722, 1), abs=1e-3)


def test_a_class_with_no_test_pixel_shows_no_score():
    ids = np.array([[1, 1, 2, 2]])
    table = class_table(score(Pixels.of(ids), np.array([1, 3, 2, 2]), ids, {}))
    assert list(table.columns[4].cells) == ["50.0%", "100.0%", "-"]
