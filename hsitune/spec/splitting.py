"""From a spec's `data` and `split` to a scene and its splits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hsitune.data.labels import Labels, class_sizes
from hsitune.data.merging import classes_to_join, joined_classes
from hsitune.data.scene import Scene
from hsitune.data.source import load_data, load_with_masks
from hsitune.data.splits.held_out import held_out_split
from hsitune.data.splits.nested import FOLDS, auto_folds, nested_split
from hsitune.data.splits.showings import drawn_once
from hsitune.data.splits.spatial import SpatialSplitter
from hsitune.data.splits.split import Split, fraction_split, mask_split, per_class_split
from hsitune.data.survey import Survey, survey
from hsitune.errors import UserError
from hsitune.spec.holding_out import held_out_region
from hsitune.spec.schema import Spec, SplitSpec
from hsitune.spec.space_parser import is_auto

# `folds: auto` cross-validates until a single held-out part has enough pixels to rank trials.
AUTO_FOLDS = ((1500, 5), (4000, 3))

Masks = tuple[Labels, Labels]


def load_splits(spec: Spec) -> tuple[Scene, Survey, list[Split], list[str]]:
    """The scene with the labels in use, its survey, a split for each repeat, and notes for the user."""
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
        notes.append(f"Class {name} is made of ids {', '.join(str(id_) for id_ in members if isinstance(id_, int))}.")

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

    if wanted.protocol in ("nested", "held_out"):
        folds = wanted.folds if isinstance(wanted.folds, int) else auto_folds(labels) if is_auto(spec.space) else FOLDS
        cut = nested_split if region is None else partial(held_out_split, region=region)
        splits = [cut(labels, found.valid, folds=folds, seed=wanted.seed + turn) for turn in range(spec.search.repeats)]
    else:
        wanted = wanted.model_copy(update={"folds": wanted.folds or ("auto" if is_auto(spec.space) else 1)})
        splits = _repeats(wanted, labels, masks, spec.search.repeats)
    if wanted.protocol == "spatial" and not _has_room(wanted, labels, splits):
        raise _no_room(wanted, labels, spec.search.repeats)
    for split in splits:
        if len(np.unique(split.train.labels)) < 2 or not len(split.test):
            raise UserError("The split leaves under two classes to train on, or nothing to test. Give more labels.")
    return replace(scene, labels=labels), found, splits, [*notes, *splits[0].notes]


def _both(train: Labels, test: Labels) -> Labels:
    both = Labels(np.where(train.ids, train.ids, test.ids), test.names | train.names, test.colours | train.colours)
    if not train.ground or train.polygons is None or test.polygons is None:
        return replace(both, ground=train.ground)
    polygons = np.where(train.ids, train.polygons, (test.polygons + train.polygons.max()) * (test.polygons > 0))
    return replace(both, ground=train.ground, polygons=polygons)


def _repeats(wanted: SplitSpec, labels: Labels, masks: Masks | None, repeats: int) -> list[Split]:
    splits, folds = [], wanted.folds
    for seed in range(wanted.seed, wanted.seed + repeats):
        size, cut = _protocol(wanted, labels, masks, seed)
        if not isinstance(folds, int):
            folds = next((count for limit, count in AUTO_FOLDS if size <= limit), 1)
        splits.append(cut(folds))
    return splits


def _protocol(wanted: SplitSpec, labels: Labels, masks: Masks | None, seed: int) -> tuple[int, Callable[[int], Split]]:
    """The number of training pixels, and the split for a number of folds."""
    if wanted.protocol == "spatial":
        splitter = SpatialSplitter(labels, wanted.amount, wanted.gap, seed)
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
