import numpy as np
import pytest
from scipy import stats

from hsitune.training.paired import Tally, against_the_best, lead, lead_on

FIELD = np.arange(600) // 30


def test_on_equal_fields_it_is_the_paired_t_test_of_their_scores():
    ours, theirs = np.random.default_rng(0).random((2, 600)) < [[0.8], [0.75]]
    found, expected = (
        lead_on(ours, theirs, FIELD),
        stats.ttest_rel(*(x.reshape(20, 30).mean(1) for x in (ours, theirs))),
    )
    assert found.p == pytest.approx(expected.pvalue)
    assert found.mean + found.noise == pytest.approx(expected.confidence_interval().high)


def test_repeats_of_the_same_outcome_add_no_evidence():
    pair = tuple(Tally.of(correct, FIELD) for correct in np.random.default_rng(0).random((2, 600)) < [[0.8], [0.75]])
    assert lead([pair] * 10).p == pytest.approx(lead([pair]).p)


def test_few_fields_prove_nothing_however_large():
    right = np.ones(9000, bool)
    assert lead_on(right, ~right, np.zeros(9000, int)).p == 1
    assert lead_on(right, ~right, np.arange(9000) % 3).p == 0.25
    assert lead_on(right, right, np.arange(9000)).p == 1


def test_a_clear_loser_costs_the_other_rows_nothing():
    assert against_the_best([0.03]) == [0.03]
    assert against_the_best([0.03, 1e-9]) == pytest.approx([0.03, 3e-9])
    assert against_the_best([0.03, 0.02]) == pytest.approx([0.06, 0.06])
