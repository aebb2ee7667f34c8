"""Splits of several files go by the ground."""

import numpy as np
import pytest
from rasterio import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject

from hsitune.data.splits.proximity import context_figures
from hsitune.data.splits.split import field_numbers
from hsitune.errors import UserError
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import Validation
from hsitune.search.evidence import Evidence
from hsitune.spec.plan import make_plan
from hsitune.study.scores import score_out_of_fold
from hsitune.training.context import Context
from tests.fitted import accuracy, fit_model
from tests.formats import GRID, UTM
from tests.tiles import SMOOTHED_NEIGHBOUR, noise, save_image, save_tiles, spec_of

CUBE, LABELS = noise()
LATER = CUBE + np.random.default_rng(1).normal(0, 0.2, CUBE.shape).astype(np.float32)


def in_another_zone(values):
    bounds = (*(GRID @ (0, 60)), *(GRID @ (90, 0)))
    grid, columns, rows = calculate_default_transform(UTM, "EPSG:32632", 90, 60, *bounds, resolution=10)
    warped = np.zeros((np.atleast_3d(values).shape[2], rows, columns), values.dtype)
    source = np.ascontiguousarray(np.atleast_3d(values).transpose(2, 0, 1))
    reproject(
        source, warped, GRID, src_crs=UTM, dst_transform=grid, dst_crs="EPSG:32632", resampling=Resampling.nearest
    )
    return warped.transpose(1, 2, 0), grid


def twice(folder, case):
    """The noise, with much of its ground in more than one file."""
    if case.startswith("overlapping"):
        return save_tiles(folder, CUBE, LABELS, 30, 15, located=case == "overlapping tiles")
    located = not case.startswith("bare")
    save_image(folder, "a", CUBE, LABELS, (0, 0) if located else None)
    if case == "another CRS":
        (cube, grid), (labels, _) = in_another_zone(CUBE), in_another_zone(LABELS)
        return save_image(folder, "b", cube, labels, crs="EPSG:32632", transform=grid)
    if case == "finer pixels":
        finer = (values.repeat(2, 0).repeat(2, 1) for values in (CUBE, LABELS))
        return save_image(folder, "b", *finer, transform=GRID @ Affine.scale(0.5))
    return save_image(
        folder,
        "b",
        *{
            "two dates": (LATER[6:, 12:], LABELS[6:, 12:], (6, 12)),
            "half a pixel off": (LATER, LABELS, (0.5, 0.5)),
            "bare dates": (LATER, LABELS * (np.arange(90) > 6).astype(np.uint8), None),
            "bare and turned": (np.rot90(3 * CUBE[5:, 7:]), np.rot90(LABELS[5:, 7:]), None),
            "a bare copy of a located one": (CUBE[:, 20:], LABELS[:, 20:], None),
        }[case],
    )


def out_of_fold(plan):
    (data,) = plan.training_sets(plan.splits)
    list(validation := Validation(SMOOTHED_NEIGHBOUR, data, "oa", Context(), Cache()))
    return score_out_of_fold(plan.splits[0], data.classes[validation.probabilities.argmax(1)], plan.labels)


CASES = ["overlapping tiles", "overlapping arrays", "two dates", "half a pixel off", "another CRS", "finer pixels"]
CASES += ["bare dates", "bare and turned", "a bare copy of a located one"]


@pytest.mark.parametrize("case", CASES)
def test_noise_that_several_files_show_scores_at_chance(tmp_path, case):
    plan = make_plan(spec_of(data := twice(tmp_path, case)))
    assert out_of_fold(plan).oa == pytest.approx(0.25, abs=0.1)
    split = plan.splits[0]
    field = field_numbers(plan.labels, split.test)
    assert 140 < len(set(field)) == len(set(zip(field, split.fold, strict=True))) <= 150

    if case in ("overlapping arrays", "two dates", "another CRS"):
        plan = make_plan(spec_of(data, protocol="spatial", gap=4))
        assert accuracy(fit_model(plan, SMOOTHED_NEIGHBOUR), plan) == pytest.approx(0.25, abs=0.12)
        assert context_figures(plan.splits[0], 5)["overlap"] == 0


def test_the_same_noise_would_score_high_if_its_files_were_taken_for_other_ground(tmp_path):
    save_image(tmp_path, "a", CUBE, LABELS)
    assert out_of_fold(make_plan(spec_of(save_image(tmp_path, "b", LATER[6:], LABELS[6:], (5000, 0))))).oa > 0.6


@pytest.mark.parametrize("split", [{}, {"protocol": "spatial", "gap": 4}, {"protocol": "per_class", "train": 9}])
@pytest.mark.parametrize("step", [30, 15])
def test_the_tiles_of_a_scene_make_the_same_study_as_the_scene(tmp_path, split, step):
    (tmp_path / "whole").mkdir()
    whole = make_plan(spec_of(save_image(tmp_path / "whole", "a", CUBE, LABELS), **split))
    tiles = make_plan(spec_of(save_tiles(tmp_path, CUBE, LABELS, 30, step), **split))
    assert (tiles.identity, tiles.scene.georeference) == (whole.identity, whole.scene.georeference)


def test_a_second_date_does_not_narrow_the_interval_or_turn_points_into_fields(tmp_path):
    points = LABELS * (np.indices(LABELS.shape) % 6 == 3).all(0).astype(np.uint8)
    intervals = []
    for date in range(4):
        plan = make_plan(spec_of(save_image(tmp_path, f"date{date}", CUBE + date, points)))
        intervals.append(score_out_of_fold(plan.splits[0], plan.splits[0].test.labels, plan.labels).oa_interval)
        assert Evidence.of(plan, 0).scattered
    assert intervals[-1] == pytest.approx(intervals[0])


def test_a_field_whose_crop_changed_is_still_in_one_fold(tmp_path):
    save_image(tmp_path, "a", CUBE, LABELS)
    split = make_plan(spec_of(save_image(tmp_path, "b", LATER, noise(seed=1)[1]))).splits[0]
    assert len(set(zip(split.test.spots, split.fold, strict=True))) == np.count_nonzero(LABELS)


def test_the_papers_protocols_draw_a_place_once(tmp_path):
    plan = make_plan(spec_of(twice(tmp_path, "bare dates"), protocol="per_class", train=20))
    split = plan.splits[0]
    ((fit, held),) = split.folds
    assert len(set(split.train.spots)) == 80 < len(split.train)
    assert not set(split.train.spots) & set(split.test.spots)
    assert not set(split.train.spots[fit]) & set(split.train.spots[held])
    assert context_figures(split, 1)["overlap"] == 0


@pytest.mark.parametrize("located", [True, False])
def test_many_separate_images_are_held_out_whole(tmp_path, located):
    cube, labels = noise((54, 72))
    labels[2:6, 2:6] = labels[8:12, 8:12] = 9  # a class that one image has
    plan = make_plan(spec_of(save_tiles(tmp_path, cube, labels, 18, spread=40, located=located)))
    split = plan.splits[0]
    common = split.test.labels != 9
    image = plan.scene.sheets[split.test.rows, split.test.columns]
    assert len(set(zip(image[common], split.fold[common], strict=True))) == 12
    assert len(set(split.fold[~common])) == 2
    assert "Class 9 is in too few images for that, and held out field by field." in plan.notes


def test_pictures_of_samples_in_one_holder_are_separate_images(tmp_path):
    holder = np.pad(np.ones((8, 8), np.uint8), 2)
    for number in range(9):
        data = save_image(tmp_path, f"s{number}", noise((12, 12), seed=number)[0], holder * (1 + number % 3), None)
    split = make_plan(spec_of(data)).splits[0]
    assert split.whole_images and not split.within_field


def test_windows_overlap_across_a_seam_and_not_across_a_gap_between_images(tmp_path):
    for spread, share in ((1, 1), (1.5, 0)):
        plan = make_plan(spec_of(save_tiles(tmp_path, CUBE, LABELS, 30, spread=spread), test="t_0_0"))
        assert context_figures(plan.splits[0], 61)["overlap"] == share


def test_files_that_all_claim_one_place_are_told_so(tmp_path):
    for number in range(40):
        labels = np.random.default_rng(number).integers(1, 40, (3, 3)).repeat(4, 0).repeat(4, 1).astype(np.uint8)
        data = save_image(
            tmp_path, f"t{number}", noise((12, 12), seed=number)[0], np.roll(labels, (number // 4, number), (0, 1))
        )
    with pytest.raises(UserError, match="correct or remove their georeference"):
        make_plan(spec_of(data))
