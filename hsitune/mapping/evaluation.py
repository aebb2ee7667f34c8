"""Scoring a fitted model against another scene's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsitune.data.admission import Admission, joined
from hsitune.data.classes import class_ids, number_names, with_ids
from hsitune.data.fingerprints import fingerprints
from hsitune.data.image import Pixels
from hsitune.data.labels import Labels, from_raster, to_raster
from hsitune.data.merging import joined_classes
from hsitune.errors import UserError
from hsitune.mapping.tiles import classified
from hsitune.pipeline.model import Model
from hsitune.study.scores import Scores, score_on


@dataclass(frozen=True)
class ImageScore:
    name: str
    pixels: int
    oa: float | None
    unfamiliar: float | None


@dataclass(frozen=True)
class Evaluation:
    scores: Scores  # pooled
    pixels: int
    trained_on: int  # of those pixels
    unfamiliar: float | None
    notes: list[str]
    images: list[ImageScore]  # of a collection


def evaluate(model: Model, images: Sequence[Admission]) -> Evaluation:
    """Score every labelled pixel that is not no-data."""
    scene = (whole := joined(images)).scene
    if scene.labels is None or not scene.labels.ids.any():
        raise UserError("No pixel has a label. Check that the labels lie on these cubes, and --unlabelled.")
    labels, notes = _in_model_ids(joined_classes(scene.labels, model.joined), model)
    present = class_ids(labels)
    unknown = np.setdiff1d(present, model.classes).tolist()
    if len(unknown) == len(present):
        raise UserError(
            f"The labels' classes ({_listed(unknown, labels.names)}) include none of the model's "
            f"({_listed(list(model.classes), model.names)}). Give labels with the ids or names used in training."
        )
    if unknown:
        notes.append(f"The model never learned class {_listed(unknown, labels.names)}: those pixels count as wrong.")

    predicted, seen = np.zeros(scene.size, np.int32), np.zeros(scene.size, bool)
    for tile, probabilities in classified(replace(model, ids_only=True), scene, labels.ids != 0):
        predicted[tile.rows, tile.columns][tile.wanted] = to_raster(model.ids(probabilities))
        seen[tile.rows, tile.columns][tile.wanted] = np.isin(
            fingerprints(tile.image.values[tile.pixels]), model.trained_on
        )
    truth = Pixels.on(replace(labels, ids=labels.ids * (predicted != 0)))
    if not len(truth):
        raise UserError("Every labelled pixel lies on no-data. Check --nodata, and that the labels are this cube's.")
    if lost := np.count_nonzero(labels.ids) - len(truth):
        notes.append(f"{lost:,} labelled pixels lie on no-data, and are left out.")
    if labels.suggested is not None and (picked := np.count_nonzero(labels.suggested[truth.rows, truth.columns])):
        notes.append(f"{picked:,} of the pixels were suggested for being hard. They are no random sample of the map.")
    if trained_on := int(seen.sum()):
        notes.append(_flattery(trained_on, (predicted == labels.ids)[(predicted != 0) & ~seen]))
    found = from_raster(predicted[truth.rows, truth.columns])
    scores = score_on(truth, found, replace(labels, names=labels.names | model.names))
    each = []
    for part, image in zip(scene.images, images, strict=False):  # a single scene has no parts
        own = predicted[part.rows, part.columns]
        right = (own == labels.ids[part.rows, part.columns])[own != 0]
        each.append(ImageScore(part.name, len(right), float(right.mean()) if len(right) else None, image.unfamiliar))
    return Evaluation(scores, len(truth), trained_on, whole.unfamiliar, notes, each)


def _flattery(trained_on: int, right: np.ndarray) -> str:
    if not len(right):
        return "This is no test score: the model was trained on every one of these pixels."
    return (
        f"This is no test score: the model was trained on {trained_on:,} of these pixels. On the other {len(right):,}, "
        f"which may lie beside them, OA is {right.mean():.2%}."
    )


def _in_model_ids(labels: Labels, model: Model) -> tuple[Labels, list[str]]:
    """Match classes by name where the file has no ids of its own, or gives one of the model's names another id."""
    present = class_ids(labels)
    # A colour mask's classes are named by their colours, whatever the model calls them.
    painted = {f"#{bytes(rgb).hex()}": model.names[id_] for id_, rgb in model.colours.items() if id_ in model.names}
    labels = replace(labels, names={id_: painted.get(name, name) for id_, name in labels.names.items()})
    named = [id_ for id_ in present if id_ in labels.names]
    numbers, names = number_names((labels.names[id_] for id_ in named), model.names, max(*model.classes, *present))
    new = dict(zip(named, numbers, strict=True))
    if not model.names or not (labels.by_name or any(id_ != to and to in model.names for id_, to in new.items())):
        guessed = ["The model has no class names, so the labels' names were numbered in order: check the table."]
        return labels, guessed if labels.by_name else []
    matched = replace(labels, ids=with_ids(labels.ids, new), names=names)
    return matched, ["The labels' classes were matched to the model's by name."]


def _listed(ids: list[int], names: dict[int, str]) -> str:
    return ", ".join(f"{id_} {names.get(id_, '')}".strip() for id_ in ids)
