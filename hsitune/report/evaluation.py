"""Scoring a fitted model against another scene's labels."""

import numpy as np

from hsitune.data.classes import class_ids, number_names
from hsitune.data.image import Pixels
from hsitune.data.scene import Labels, Scene
from hsitune.errors import UserError
from hsitune.pipeline.model import Model
from hsitune.report.mapping import classified
from hsitune.report.scores import Scores, score


def evaluate(model: Model, scene: Scene) -> tuple[Scores, list[str]]:
    """The scores over every labelled pixel that is not no-data, and notes for the user."""
    assert scene.labels is not None
    labels, notes = _in_model_ids(scene.labels, model)
    present = class_ids(labels)
    unknown = np.setdiff1d(present, model.classes).tolist()
    if len(unknown) == len(present):
        raise UserError(
            f"The labels' classes ({_listed(unknown, labels.names)}) include none of the model's "
            f"({_listed(list(model.classes), model.names)}). Give labels with the ids or names used in training."
        )
    if unknown:
        notes.append(f"The model never learned class {_listed(unknown, labels.names)}: those pixels count as wrong.")

    predicted = np.zeros(scene.size, np.int32)
    for tile, probabilities in classified(model, scene, labels.ids > 0):
        predicted[tile.rows, tile.columns][tile.wanted] = model.ids(probabilities)
    truth = Pixels.of(labels.ids * (predicted > 0))
    if not len(truth):
        raise UserError("Every labelled pixel lies on no-data. Check --nodata, and that the labels are this cube's.")
    if lost := np.count_nonzero(labels.ids) - len(truth):
        notes.append(f"{lost:,} labelled pixels lie on no-data, and are left out.")
    return score(truth, predicted[truth.rows, truth.columns], labels.ids, labels.names | model.names), notes


def _in_model_ids(labels: Labels, model: Model) -> tuple[Labels, list[str]]:
    """Match classes by name where the file has no ids of its own, or gives one of the model's names another id."""
    present = class_ids(labels)
    named = [id_ for id_ in present if id_ in labels.names]
    numbers, names = number_names((labels.names[id_] for id_ in named), model.names, max(*model.classes, *present))
    new = dict(zip(named, numbers, strict=True))
    if not model.names or not (labels.by_name or any(id_ != to and to in model.names for id_, to in new.items())):
        guessed = ["The model has no class names, so the labels' names were numbered in order: check the table."]
        return labels, guessed if labels.by_name else []
    lookup = np.array([0, *(new.get(id_, id_) for id_ in present)], np.int32)
    ids = lookup[np.searchsorted([0, *present], labels.ids)]
    return Labels(ids, names), ["The labels' classes were matched to the model's by name."]


def _listed(ids: list[int], names: dict[int, str]) -> str:
    return ", ".join(f"{id_} {names.get(id_, '')}".strip() for id_ in ids)
