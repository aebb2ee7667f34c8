import numpy as np
import pytest
import rasterio
from scipy.io import loadmat

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.splits.proximity import overlap, position_only_oa
from hsitune.data.splits.spatial import SpatialSplitter
from hsitune.data.splits.split import fields, fraction_split, mask_split, per_class_split
from hsitune.errors import UserError
from tests.scenes import generate

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def counts(pixels):
    return dict(zip(*np.unique(pixels.labels, return_counts=True), strict=True))


def places(pixels):
    return set(zip(pixels.rows.tolist(), pixels.columns.tolist(), strict=True))


@pytest.fixture
def uneven():
    return np.repeat([2, 5, 40], [280, 100, 20]).reshape(20, 20)


@pytest.fixture(scope="module")
def fixed(shared):
    def band(name):
        with rasterio.open(shared / "indian_pines" / name) as file:
            return file.read(1).astype(int)

    houston = loadmat(shared / "houston2013/houston_gt.mat")
    return {
        "indian_pines": (band("IndianTR123_temp123.tif"), band("IndianTE123_temp123.tif")),
        "pavia": [loadmat(shared / f"pavia_university/{key}.mat")[key] for key in ("TRpavia_fixed", "TSpavia_fixed")],
        "houston": (houston["houston_gt_tr"], houston["houston_gt_te"]),
    }


def test_per_class_names_a_class_that_is_too_small_or_follows_the_rule(uneven):
    with pytest.raises(UserError, match=r"Class 40 has 20 .*small_class"):
        per_class_split(uneven, 50, None, 0.2, 1, 0)
    split = per_class_split(uneven, 50, 15, 0.2, 1, 0)
    assert counts(split.train) == {2: 50, 5: 50, 40: 15}
    assert counts(split.validation) == {2: 10, 5: 10, 40: 3}
    assert counts(split.test) == {2: 230, 5: 50, 40: 5}
    assert not places(split.train) & places(split.test)


def test_fraction_keeps_two_pixels_of_a_small_class_and_folds_cover_them_all(uneven):
    split = fraction_split(uneven, 0.05, 0.2, 4, 0)
    assert counts(split.train) == {2: 14, 5: 5, 40: 2}
    assert sorted(np.concatenate([held for _, held in split.folds])) == list(range(21))
    for fit, held in split.folds:
        assert not set(fit) & set(held)
        assert set(split.train.labels[fit]) == {2, 5, 40}


def test_overlapping_masks_are_refused_with_the_count(uneven):
    rows = np.arange(20)[:, None]
    with pytest.raises(UserError, match="overlap by 40 pixels"):
        mask_split(Labels(uneven * (rows < 12)), Labels(uneven * (rows >= 10)), 0.2, 1, 0)


@pytest.mark.parametrize(("name", "expected"), [("indian_pines", 91.8), ("pavia", 70.5), ("houston", 62.7)])
def test_position_alone_on_the_fixed_splits(fixed, name, expected):
    split = mask_split(*map(Labels, fixed[name]), 0.2, 1, 0)
    assert round(100 * position_only_oa(split.train, split.test), 1) == expected


@pytest.mark.parametrize("folds", [1, 5])
@pytest.mark.parametrize("name", ["indian_pines", "pavia", "houston"])
def test_validation_on_the_fixed_splits_takes_whole_groups_and_leaves_enough_to_fit(fixed, name, folds):
    split = mask_split(*map(Labels, fixed[name]), 0.2, folds, 0)
    group = fields(fixed[name][0])[split.train.rows, split.train.columns]
    assert counts(split.validation).keys() == counts(split.train).keys()
    for fit, held in split.folds:
        assert 0.15 < len(held) / len(split.train) < 0.26
        for label, size in counts(split.train).items():
            own = split.train.labels == label
            assert own[fit].sum() > size / 3
            assert len(set(group[own])) == 1 or not set(group[fit][own[fit]]) & set(group[held])


def test_overlap_counts_windows_with_a_pixel_in_common():
    train = Pixels(np.array([0]), np.array([0]), np.array([1]))
    test = Pixels(np.array([4, 5, 1, 0]), np.array([4, 0, 0, 9]), np.ones(4, int))
    assert [overlap(train, test, window) for window in (1, 2, 5, 6, 10)] == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize("folds", [1, 3])
@pytest.mark.parametrize("spatial", [False, True])
def test_thinning_is_nested_and_keeps_every_class_in_every_fold(folds, spatial):
    ids = generate((60, 60), field=15)[1]
    whole = fraction_split(ids, 0.5, 0.2, folds, 0)
    if spatial:
        whole = SpatialSplitter(Labels(ids), 0.6, 3, 0).split(0.2, folds)
    half, tenth, trace = (whole.thinned(share, 0) for share in (0.5, 0.1, 1e-4))
    assert places(trace.train) <= places(tenth.train) < places(half.train) < places(whole.train)
    assert len(tenth.train) == pytest.approx(len(whole.train) / 10, rel=0.05)
    assert len(tenth.validation) == pytest.approx(len(whole.validation) / 10, rel=0.15)
    for (fit, held), (all_fit, all_held) in zip(tenth.folds, whole.folds, strict=True):
        assert places(tenth.train[fit]) < places(whole.train[all_fit])
        assert places(tenth.train[held]) < places(whole.train[all_held])
    assert trace.folds
    assert all(set(trace.train.labels[fit]) == {1, 2, 3, 4} for fit, _ in trace.folds)
