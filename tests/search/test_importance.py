import numpy as np
import pytest

from hsitune.search.importance import importances


def choices(rng, trials):
    """`sigma` is the filter's, and so missing where there is none."""
    searched = {"model.C": dict(enumerate(rng.random(trials).tolist()))}
    searched["filter"] = {number: "gaussian" if number else "none" for number in range(trials)}
    return searched | {"gaussian.sigma": {number: rng.random() for number in range(1, trials)}}


@pytest.mark.parametrize("trials", [10, 40])
def test_a_choice_that_ruins_one_trial_is_found(trials):
    rng = np.random.default_rng(0)
    scores = dict(enumerate(rng.normal(90, 0.5, trials))) | {0: 60}
    shares = importances(scores, choices(rng, trials))
    assert shares["filter"] > 0.85
    assert shares["gaussian.sigma"] < 0.02


def test_choices_that_always_change_together_share_the_credit():
    values = {number: number % 2 for number in range(20)}
    shares = importances({number: 80 + value for number, value in values.items()}, {"a": values, "b": values})
    assert shares == pytest.approx({"a": 0.5, "b": 0.5})


def test_noise_is_not_put_down_to_any_choice():
    rng = np.random.default_rng(0)
    found = [sum(importances(dict(enumerate(rng.normal(size=40))), choices(rng, 40)).values()) for _ in range(20)]
    assert np.mean(found) < 0.05
