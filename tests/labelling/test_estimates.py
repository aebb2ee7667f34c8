import numpy as np
import pytest

from hsitune.labelling.estimates import Tally
from hsitune.labelling.sample import allocation

PAPER = Tally(
    np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]),
    np.array([200_000, 150_000, 3_200_000, 6_450_000]),
)


def margins(estimate, scale=1, digits=2):
    value, low, high = scale * np.array(estimate)
    return round(value, digits), round(value - low, digits), round(high - value, digits)


def test_the_papers_example_is_reproduced():
    areas = [margins(PAPER.pixels(label), 0.09, 0) for label in range(4)]
    assert areas == [(21_158, 6158, 6158), (11_686, 3756, 3756), (285_770, 15_510, 15_510), (581_386, 16_282, 16_282)]
    assert margins(PAPER.overall_accuracy()) == (0.95, 0.02, 0.02)
    assert margins(PAPER.users_accuracy(0)) == (0.88, 0.07, 0.07)
    assert margins(PAPER.producers_accuracy(0)) == (0.75, 0.21, 0.21)


def test_intervals_cover_the_true_areas():
    truth = np.array([[52_000, 6000, 300], [4000, 30_000, 200], [150, 150, 900]])
    sizes, rng, held = truth.sum(1), np.random.default_rng(0), []
    given = allocation(sizes, 300)
    for _ in range(500):
        tally = Tally(np.array(list(map(rng.multivariate_hypergeometric, truth, given))), sizes)
        held.append(
            [tally.pixels(label).low <= area <= tally.pixels(label).high for label, area in enumerate(truth.sum(0))]
        )
    assert (np.mean(held, 0) > 0.9).all()
    assert np.mean(held) < 0.98


def test_a_census_leaves_no_doubt():
    counts = np.array([[90, 10], [0, 1]])
    assert Tally(counts, counts.sum(1)).pixels(1) == pytest.approx((11, 11, 11))


@pytest.mark.parametrize(("row", "expected"), [([0, 0], (50, 0, 50)), ([1, 0], (0, 0, 49))])
def test_a_stratum_with_under_two_points_may_be_anything(row, expected):
    assert Tally(np.array([[100, 0], row]), np.array([100, 50])).pixels(1) == pytest.approx(expected)


def test_rare_classes_get_points_but_never_more_than_their_pixels():
    assert allocation(np.array([100_000, 900, 3]), 300).tolist() == [236, 61, 3]
    assert allocation(np.array([5, 1]), 300).tolist() == [5, 1]
