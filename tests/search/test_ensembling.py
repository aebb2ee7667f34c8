import numpy as np
import pytest
from scipy.special import softmax

from hsitune.pipeline.blend import reweighed
from hsitune.search.ensembling import averaged, finding_every_class, missed, selected, share_factors
from hsitune.search.evidence import Evidence


def posteriors(truth, rng, apart=1.5, classes=3):
    """Exact for equally common classes, which are Gaussians."""
    return softmax(apart * (apart * np.eye(classes)[truth] + rng.normal(size=(len(truth), classes))), 1).astype("f")


def points(truth):
    places = np.arange(len(truth))
    return Evidence(truth, places, places % 5)


@pytest.mark.parametrize("distortion", [0.3, 1, 2.5])
def test_a_calibrated_confidence_of_eight_in_ten_is_right_that_often(distortion):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 40_000)
    found = softmax(distortion * np.log(posteriors(truth, rng)), 1)
    calibrated = averaged([found[:4000]], truth[:4000])([found[4000:]])
    about = abs(calibrated.max(1) - 0.8) < 0.05
    assert (calibrated.argmax(1) == truth[4000:])[about].mean() == pytest.approx(0.8, abs=0.035)
    assert (calibrated.argmax(1) == found[4000:].argmax(1)).all()


def test_the_blend_joins_trials_that_err_apart_and_all_but_ignores_noise():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 3000)
    found = [posteriors(rng.permutation(truth), rng), posteriors(truth, rng), posteriors(truth, rng)]
    members, blend = selected(found, [["a"], ["b"], ["c"]], points(truth))
    assert set(members[:2]) == {1, 2} and sum(blend.weights[:2]) > 0.95
    best = max((each.argmax(1) == truth).mean() for each in found)
    assert (blend([found[place] for place in members]).argmax(1) == truth).mean() > best + 0.07


def test_among_perfect_trials_each_kind_gets_a_like_weight():
    truth = np.arange(300) % 3
    members, blend = selected([np.eye(3, dtype="f")[truth]] * 6, [["a"]] * 5 + [["b"]], points(truth))
    assert blend.weights[members.index(5)] == pytest.approx(0.5, abs=0.1)


def test_a_missed_class_is_raised_only_if_it_can_be_seen():
    rng, truth = np.random.default_rng(0), (np.arange(9216) < 9).astype(int)
    for apart, raised in ((4.0, True), (0.01, False)):
        found = reweighed(softmax(np.log(posteriors(truth, rng, apart, 2)) / 8, 1), [1, 0.01])
        assert missed(found, truth).tolist() == [1]
        mended = reweighed(found, finding_every_class(found, truth))
        assert (not len(missed(mended, truth))) == raised
        assert (mended.argmax(1) == truth).mean() > 0.995


def test_an_unsure_model_is_not_redrawn_for_a_missed_class():
    truth = np.arange(3000) % 3
    found = np.tile(np.float32([0.4, 0.35, 0.25]), (3000, 1))
    assert finding_every_class(found, truth) == ()  # though calling everything another class would keep the OA


def test_shares_follow_the_map_and_stay_put_if_it_is_like_the_labels():
    rng = np.random.default_rng(0)
    labelled, ground = np.arange(3000) % 3, rng.choice(3, 20_000, p=[0.8, 0.15, 0.05])
    known, mapped = posteriors(labelled, rng), posteriors(ground, rng)
    assert share_factors(mapped, known) / 3 == pytest.approx([0.8, 0.15, 0.05], abs=0.04)
    assert share_factors(known, known) == pytest.approx(1, abs=1e-4)
    assert share_factors(mapped, known, 0.5) ** 2 == pytest.approx(share_factors(mapped, known))


def test_a_rare_class_that_is_hard_to_see_is_not_corrected_away():
    rng = np.random.default_rng(0)
    known, mapped = (posteriors(truth, rng, 1.0, 2) for truth in (np.arange(200) % 2, np.zeros(5000, int)))
    factors = share_factors(mapped, known)
    assert factors[1] < factors[0] / 2
    assert (reweighed(known, factors).argmax(1) == 1).sum() >= (known.argmax(1) == 1).sum() / 3
