"""From a spec's `data` and `split` to a scene and its splits."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels, class_sizes
from hsitune.data.merging import classes_to_join, either_suggested, joined_classes
from hsitune.data.scene import Scene
from hsitune.data.source import load_data, load_with_masks
from hsitune.data.splits.held_out import held_out_split
from hsitune.data.splits.nested import FOLDS, auto_folds, nested_split
from hsitune.data.splits.showings import drawn_once
from hsitune.data.splits.sides import NEW, folds_in, sides_of
from hsitune.data.splits.spatial import SpatialSplitter
from hsitune.data.splits.split import Split, fraction_split, mask_split, per_class_split
from hsitune.data.splits.unscored import never_scoring, unscored_text
from hsitune.data.survey import Survey, survey
from hsitune.errors import UserError
from hsitune.spec.holding_out import held_out_region
from hsitune.spec.past import Past, Recall, no_history
from hsitune.spec.schema import Spec, SplitSpec
from hsitune.spec.space_parser import is_auto

# `folds: auto` cross-validates until a single held-out part has enough pixels to rank trials.
AUTO_FOLDS = ((1500, 5), (4000, 3))

Masks = tuple[Labels, Labels]


class Loaded(NamedTuple):
    scene: Scene  # with the labels in use
    survey: Survey
    splits: list[Split]  # one for each repeat
    notes: list[str]
    past: Past
    sides: np.ndarray  # of the first split as it was cut, with the labels that `start_from` then keeps from scoring


def load_splits(spec: Spec, recall: Recall = no_history) -> Loaded:
    sources, wanted = [data.source for data in spec.data], spec.split
    masks = region = None
    if wanted.protocol == "masks":
        scene, train, test = load_with_masks(sources, wanted.given("train"), wanted.given("test"))
        scene, masks = replace(scene, labels=_both(train, test)), (train, test)
    else:
        scene = (data := load_data(sources)).scene
        region = held_out_region(data, wanted.given("test")) if wanted.test else None
    if scene.labels is None:
        raise UserError("The scene has no labels. Add data.labels, or use split.protocol masks.")

    found = survey(scene)
    groups = classes_to_join(scene.labels, {name: own for data in spec.data for name, own in data.merge.items()})
    notes = [*scene.notes, *found.notes]
    for name, members in groups.items():
        notes.append(f"Class {name} is made of ids {', '.join(map(str, members['ids']))}.")

    def usable(labels: Labels) -> Labels:
        return replace(labels, ids=labels.ids * found.valid)

    labels = usable(given := joined_classes(scene.labels, groups))
    if lost := np.count_nonzero(given.ids) - np.count_nonzero(labels.ids):
        gone = ", ".join(map(str, sorted(class_sizes(given.ids).keys() - class_sizes(labels.ids))))
        notes.append(
            f"{lost:,} labelled pixels lie on no-data, and are left out{gone and f', with all of class {gone}'}."
        )
    if (classes := len(class_sizes(labels.ids))) < 2:
        raise UserError(f"The labels have {classes} class(es) on valid pixels. A classifier needs at least two.")
    if masks:
        masks = usable(joined_classes(train, groups)), usable(joined_classes(test, groups))

    scene = replace(scene, labels=labels)
    past = recall(spec, scene, found)
    splits, sides = _splits(spec, labels, found.valid, masks, region, past)
    return Loaded(
        scene, found, splits, [*notes, *_recalled(past, sides, splits[0].nested), *splits[0].notes], past, sides
    )


def _recalled(past: Past, sides: np.ndarray, nested: bool) -> Iterator[str]:
    if past.kept is not None and (known := (past.kept[0] != NEW) & ~past.suggested).any():
        same = folds_in(past.kept) == folds_in(sides) if nested else past.kept[0] == sides[0]
        moved, joining = np.sum(known & ~same), np.sum(~known & ~past.suggested)
        yield (
            f"{np.sum(known & same):,} labelled pixels keep their sets from an earlier study of this name"
            + f", {moved:,} could not" * bool(moved)
            + f", and {joining:,} new ones join them" * bool(joining)
            + ". Another split.seed cuts them anew."
        )
    if said := unscored_text(int(past.suggested.sum()), int(past.seen.sum())):
        yield said


def _splits(
    spec: Spec, labels: Labels, valid: np.ndarray, masks: Masks | None, region: np.ndarray | None, past: Past
) -> tuple[list[Split], np.ndarray]:
    """Suggested points play no part in the cutting, so that they can move no other label."""
    wanted, pixels, picked = spec.split, Pixels.of(labels.ids), np.zeros(labels.ids.shape, bool)
    picked[pixels.rows, pixels.columns] = past.suggested
    if len(np.unique(pixels.labels[~past.suggested])) < 2:
        raise UserError(
            "Under two classes have labels that were not suggested, and suggested points never score a model. List "
            "the labels that you had before them too, as in `labels: [fields.gpkg, next.gpkg]`."
        )

    def unpicked(given: Labels) -> Labels:
        return replace(given, ids=given.ids * ~picked) if past.suggested.any() else given

    kept = None if past.kept is None else past.kept[:, ~past.suggested]
    splits = _cut(spec, unpicked(labels), valid, masks and (unpicked(masks[0]), unpicked(masks[1])), region, kept)
    sides = np.where(past.suggested, np.int8(NEW), sides_of(splits[0], pixels))
    if (unscored := past.unscored).any():
        # A protocol that names its training pixels, or their number, takes no more from the test.
        joining = unscored if wanted.whole_fields else past.suggested
        joining = joining if region is None else joining & ~region[pixels.rows, pixels.columns]
        gap = wanted.gap if wanted.protocol == "spatial" else 0 if wanted.whole_fields else None
        splits = [never_scoring(split, labels, unscored, joining, gap) for split in splits]
    if past.seen.any() and any(not len(split.test) or (split.nested and len(split.folds) < 2) for split in splits):
        left = "none" if unscored.all() else "too few"
        raise UserError(
            f"search.start_from: the study of {spec.search.start_from} saw {past.seen.sum():,} of these "
            f"{len(pixels):,} labelled pixels, or their fields, by their ground or their spectra. They cannot score "
            f"settings that they chose, and that leaves {left} to score this study. Label new ground, or remove "
            "search.start_from."
        )
    return splits, sides


def _cut(
    spec: Spec,
    labels: Labels,
    valid: np.ndarray,
    masks: Masks | None,
    region: np.ndarray | None,
    kept: np.ndarray | None,
) -> list[Split]:
    """The first repeat keeps to those earlier sides."""
    wanted, repeats = spec.split, spec.search.repeats
    if wanted.protocol in ("nested", "held_out"):
        folds = wanted.folds if isinstance(wanted.folds, int) else auto_folds(labels) if is_auto(spec.space) else FOLDS
        cut = nested_split if region is None else partial(held_out_split, region=region)
        earlier = None if kept is None else folds_in(kept)
        splits = [cut(labels, valid, folds=folds, seed=wanted.seed, kept=earlier)]
        folds = folds if earlier is None else max(folds, int(earlier.max()) + 1)
        splits += [cut(labels, valid, folds=folds, seed=wanted.seed + turn) for turn in range(1, repeats)]
    else:
        wanted = wanted.model_copy(update={"folds": wanted.folds or ("auto" if is_auto(spec.space) else 1)})
        splits = _repeats(wanted, labels, masks, repeats, kept)
    if wanted.protocol == "spatial" and not _has_room(wanted, labels, splits):
        if kept is not None:
            return _cut(spec, labels, valid, masks, region, None)
        raise _no_room(wanted, labels, repeats)
    for split in splits:
        if len(np.unique(split.train.labels)) < 2 or not len(split.test):
            raise UserError("The split leaves under two classes to train on, or nothing to test. Give more labels.")
    return splits


def _both(train: Labels, test: Labels) -> Labels:
    both = Labels(np.where(train.ids, train.ids, test.ids), test.names | train.names, test.colours | train.colours)
    both = replace(both, ground=train.ground, suggested=either_suggested(train, test))
    if not train.ground or train.polygons is None or test.polygons is None:
        return both
    polygons = np.where(train.ids, train.polygons, (test.polygons + train.polygons.max()) * (test.polygons > 0))
    return replace(both, polygons=polygons)


def _repeats(
    wanted: SplitSpec, labels: Labels, masks: Masks | None, repeats: int, kept: np.ndarray | None = None
) -> list[Split]:
    splits, folds = [], wanted.folds
    for seed in range(wanted.seed, wanted.seed + repeats):
        size, cut = _protocol(wanted, labels, masks, seed, kept if seed == wanted.seed else None)
        if not isinstance(folds, int):
            folds = next((count for limit, count in AUTO_FOLDS if size <= limit), 1)
        splits.append(cut(folds))
    return splits


def _protocol(
    wanted: SplitSpec, labels: Labels, masks: Masks | None, seed: int, kept: np.ndarray | None
) -> tuple[int, Callable[[int], Split]]:
    """The number of training pixels, and the split for a number of folds."""
    if wanted.protocol == "spatial":
        splitter = SpatialSplitter(labels, wanted.amount, wanted.gap, seed, kept)
        return len(splitter.train), partial(splitter.split, wanted.validation)

    def cut(folds: int) -> Split:
        rest = wanted.validation, folds, seed
        if masks:
            return mask_split(masks[0], masks[1], *rest)
        if wanted.protocol == "per_class":
            return drawn_once(labels, lambda ids: per_class_split(ids, int(wanted.amount), wanted.small_class, *rest))
        return drawn_once(labels, lambda ids: fraction_split(ids, wanted.amount, *rest))

    return 0 if isinstance(wanted.folds, int) else len(cut(1).train), cut


def _has_room(
    wanted: SplitSpec, labels: Labels, splits: list[Split], classes: float = 0.5, pixels: float = 0.1
) -> bool:
    """Whether two classes are validated and tested, and the test has these shares of the classes and of its pixels."""
    due = (1 - wanted.amount) * np.count_nonzero(labels.ids)
    for split in splits:
        if not split.folds or len(split.test) < pixels * due:
            return False
        trained, validated, tested = (
            len(np.unique(part.labels)) for part in (split.train, split.validation, split.test)
        )
        if validated < 2 or tested < max(2, classes * trained):
            return False
    return True


def _no_room(wanted: SplitSpec, labels: Labels, repeats: int) -> UserError:
    """Look for the widest gap that leaves ample room; failing that, offer the widest one tried that works at all."""
    low, high, ample, working = 0, wanted.gap - 1, [], []
    while low <= high:
        gap = (low + high + 1) // 2
        splits = _repeats(wanted.model_copy(update={"gap": gap}), labels, None, repeats)
        if _has_room(wanted, labels, splits):
            working.append(gap)
        if _has_room(wanted, labels, splits, classes=0.8, pixels=0.7):
            low, ample = gap + 1, [gap]
        else:
            high = gap - 1
    found = max(ample or working, default=None)
    cause = f"The labels have no room for training, validation and test sets {wanted.gap} pixels apart."
    if found is None:
        return UserError(f"{cause} Most classes have under three pixels, so no gap would work. Label more pixels.")
    remedy = f"A gap of {found} would work: set split.gap to {found}, which allows windows {found + 1} wide."
    return UserError(f"{cause} {remedy}")
