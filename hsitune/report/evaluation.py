"""Scoring a fitted model against another scene's labels."""

from itertools import count

import numpy as np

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
    present = np.unique(labels.ids[labels.ids > 0])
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
    """Match classes by name where two files may number them differently, as polygons with a text attribute do."""
    known = {name.casefold(): id_ for id_, name in model.names.items()}
    present = np.unique(labels.ids[labels.ids > 0]).tolist()
    matched = {id_: known[name] for id_ in present if (name := labels.names.get(id_, "").casefold()) in known}
    same = all(labels.names[id_].casefold() == model.names.get(id_, "").casefold() for id_ in matched)
    if not model.names or not labels.names or (same and not labels.by_name):
        return labels, []
    spare = count(max(*model.classes, *present) + 1)
    clashing = [id_ for id_ in present if id_ not in matched and id_ in labels.names and id_ in model.names]
    new = {id_: id_ for id_ in present} | matched | {id_: next(spare) for id_ in clashing}
    if list(new.values()) == present:
        return labels, []
    ids = np.array([0, *new.values()], np.int32)[np.searchsorted([0, *present], labels.ids)]
    names = {new[id_]: name for id_, name in labels.names.items() if id_ in new}
    return Labels(ids, names), ["The labels number their classes differently from the model, so names were matched."]


def _listed(ids: list[int], names: dict[int, str]) -> str:
    return ", ".join(f"{id_} {names.get(id_, '')}".strip() for id_ in ids)
