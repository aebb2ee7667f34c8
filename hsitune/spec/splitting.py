"""From a spec's `data` and `split` to a scene and its splits."""

from dataclasses import replace

import numpy as np

from hsitune.data.scene import Labels, Scene
from hsitune.data.source import load_sources, load_with_masks
from hsitune.data.splits import Split, fraction_split, mask_split, per_class_split
from hsitune.data.survey import Survey, survey
from hsitune.errors import UserError
from hsitune.spec.schema import Spec, SplitSpec
from hsitune.spec.space_parser import is_auto

# `folds: auto` cross-validates until a single held-out part has enough pixels to rank trials.
AUTO_FOLDS = ((1500, 5), (4000, 3))


def load_splits(spec: Spec) -> tuple[Scene, Survey, list[Split], list[str]]:
    """The scene with the labels in use, its survey, a split for each repeat, and notes for the user."""
    sources, wanted = [data.source for data in spec.data], spec.split
    train_mask = None
    if wanted.protocol == "masks":
        scene, train, test = load_with_masks(sources, str(wanted.train), wanted.test)
        train_mask, test_mask = train.ids, test.ids
        merged = Labels(np.maximum(train.ids, test.ids), test.names | train.names, test.colours | train.colours)
        scene = replace(scene, labels=merged)
    else:
        scene = load_sources(sources)
    if scene.labels is None:
        raise UserError("The scene has no labels. Add data.labels, or use split.protocol masks.")

    found = survey(scene)
    notes = [*scene.notes, *found.notes]
    labels = replace(scene.labels, ids=scene.labels.ids * found.valid)
    if lost := np.count_nonzero(scene.labels.ids) - np.count_nonzero(labels.ids):
        notes.append(f"{lost:,} labelled pixels lie on no-data, and are left out.")

    def cut(folds: int, seed: int) -> Split:
        if train_mask is not None:
            return mask_split(train_mask * found.valid, test_mask * found.valid, wanted.validation, folds, seed)
        return _split(wanted, labels, folds, seed)

    if (classes := len(np.unique(labels.ids[labels.ids > 0]))) < 2:
        raise UserError(f"The labels have {classes} class(es) on valid pixels. A classifier needs at least two.")
    folds = wanted.folds or ("auto" if is_auto(spec.space) else 1)
    if folds == "auto":
        size = len(cut(1, wanted.seed).train)
        folds = next((count for limit, count in AUTO_FOLDS if size <= limit), 1)
    splits = [cut(folds, wanted.seed + repeat) for repeat in range(spec.search.repeats)]
    for split in splits:
        if len(np.unique(split.train.labels)) < 2 or not len(split.test):
            raise UserError("The split leaves under two classes to train on, or nothing to test. Give more labels.")
    return replace(scene, labels=labels), found, splits, [*notes, *splits[0].notes]


def _split(wanted: SplitSpec, labels: Labels, folds: int, seed: int) -> Split:
    train = float(wanted.train or 0)
    if wanted.protocol == "per_class":
        return per_class_split(labels.ids, int(train), wanted.small_class, wanted.validation, folds, seed)
    if wanted.protocol == "fraction":
        return fraction_split(labels.ids, train, wanted.validation, folds, seed)
    raise UserError("split.protocol: name one of per_class, fraction and masks.")
