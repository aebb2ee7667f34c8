"""Auditing a study's labels, with out-of-fold probabilities for as many of them as can have any."""

from pathlib import Path

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.splits.nested import FOLDS, nested_split
from hsitune.data.splits.split import Split
from hsitune.data.training_set import TrainingSet
from hsitune.errors import UserError
from hsitune.labelling.audit import Audit, HeldOut, confused_pairs, suspects, units
from hsitune.pipeline.cache import Cache
from hsitune.search.evidence import Evidence
from hsitune.search.finalists import decode_predictions
from hsitune.search.second_opinion import second_opinion
from hsitune.spec.affordable import affordable
from hsitune.spec.plan import Plan, make_plan
from hsitune.study.ledger import as_recorded
from hsitune.study.preview import read_preview
from hsitune.study.result import Result
from hsitune.study.stored import stored_spec


def audit_study(folder: Path, result: Result) -> Audit:
    try:
        plan = make_plan(stored_spec(folder, result), recall=as_recorded(folder))
    except UserError as error:
        raise UserError(f"An audit needs the study's cube and labels, where its spec named them. {error}") from None
    split, labels, preview, notes = plan.splits[0], plan.labels, read_preview(folder), []
    same = plan.split_hash(0) == result.split.hash and preview is not None and plan.survey.digest == preview.digest
    if same and split.nested and not plan.past.unscored.any() and result.best.blend:
        (data,) = plan.training_sets([split])
        files = (folder / "store" / f"predictions-{number}" for number in result.best.members)
        probabilities = result.best.blend(decode_predictions(file.read_bytes(), len(data.classes)) for file in files)
    else:
        cause = "The study did not hold out every label" if same else "The files have changed since the study"
        notes.append(f"{cause}, so a few quick models were cross-validated on all the labels as they are now.")
        split, data, probabilities = _validated_afresh(plan)

    held = held_out(split, data, probabilities)
    found = suspects(labels, held)
    if missed := len(np.unique(units(labels, Pixels.of(labels.ids)))) - len(found):
        notes.append(f"{missed:,} points or fields are not audited: a class's only pixel, or left out to save time.")
    if split.within_field:
        lone = ", ".join(map(str, split.within_field))
        notes.append(f"Class {lone} is all or mostly one field, which no other can show to be wrong.")
    return Audit(plan.scene, labels.names, found, confused_pairs(held), notes)


def _validated_afresh(plan: Plan) -> tuple[Split, TrainingSet, np.ndarray]:
    split = nested_split(plan.labels, plan.survey.valid, FOLDS, seed=0)
    widest = min(plan.space.widest, split.widest or plan.space.widest)
    (split,), widest, _ = affordable(plan.spec, plan.scene, plan.survey.sensor, plan.space.blocks, [split], widest)
    (data,) = plan.training_sets([split])
    return split, data, second_opinion(data, Evidence.on(split, plan.labels), widest, Cache()).probabilities


def held_out(split: Split, data: TrainingSet, probabilities: np.ndarray) -> HeldOut:
    pixels = data.pixels[np.concatenate([held for _, held in data.folds])]
    return HeldOut(split.validation, data.classes, probabilities, data.image.channels(pixels.rows, pixels.columns))
