import numpy as np
import pytest
from scipy.special import expit

from hsitune.study.standings import standings
from hsitune.training.paired import Tally


def simulated(rng, skills, repeats, luck=0.0):
    """Fields differ in size and difficulty, some suit a row, and `luck` moves all those of a repeat at once."""
    sizes, shape = 1 + rng.lognormal(4, 1, 40).astype(int), (len(skills), repeats, 40)
    odds = np.array(skills)[:, None, None] + rng.normal(1, 1.5, 40) + rng.normal(0, 0.4, shape)
    odds += rng.normal(0, 0.4, shape)[:, :1] + rng.normal(0, luck, shape)[..., :1]
    return [
        {k: Tally(np.arange(40), sizes, own) for k, own in enumerate(row)} for row in rng.binomial(sizes, expit(odds))
    ]


def marks(rows, labels=None):
    return [row.mark for row in standings(labels or [{"name": k} for k in range(len(rows))], rows)]


@pytest.mark.parametrize(("rows", "repeats", "luck"), [(2, 1, 0), (2, 5, 0.4), (8, 1, 0), (4, 3, 0.2)])
def test_equal_rows_are_told_apart_in_about_five_tables_of_a_hundred_or_fewer(rows, repeats, luck):
    rng, tables = np.random.default_rng(1), 1600 // rows
    assert sum("worse" in marks(simulated(rng, [0] * rows, repeats, luck)) for _ in range(tables)) < 0.075 * tables


def test_a_real_gap_is_found_and_the_two_leaders_stay_tied():
    rng = np.random.default_rng(0)
    found = [marks(simulated(rng, [0, -0.8, 0], 3)) for _ in range(100)]
    assert sum(row == "worse" for _, row, _ in found) > 85
    assert sum({first, last} == {"best", "tied"} for first, _, last in found) > 90


def test_a_row_that_lacks_a_repeat_or_some_pixels_is_not_tested():
    rows = simulated(np.random.default_rng(0), [2, 3, 0, -2], 2)
    del rows[0][1]
    rows[1][0] = Tally(*(values[:30] for values in vars(rows[1][0]).values()))
    assert marks(rows) == ["untested", "untested", "best", "worse"]
    assert marks(rows[:3]) == ["untested"] * 3


def test_one_field_that_holds_most_pixels_leaves_the_rows_untested():
    sizes = np.array([9000, 50, 50, 50])
    assert marks([{0: Tally(np.arange(4), sizes, sizes // part)} for part in (1, 2)]) == ["untested"] * 2


def test_each_share_of_the_labels_has_its_own_best():
    rows = simulated(np.random.default_rng(0), [3, 1, 0, -2], 1)
    labels = [{"model": model, "label_share": share} for share in (1, 0.5) for model in "ab"]
    assert marks(rows, labels) == ["best", "worse", "best", "worse"]
    assert marks(rows[::2], [{"label_share": 1}, {"label_share": 0.5}]) == ["best", "worse"]
