"""Joining the labels of several files, and joining classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hsitune.data.classes import class_ids, spelling, with_ids
from hsitune.data.labels import Labels, Members
from hsitune.errors import UserError, suggestion

Groups = Mapping[str, Members]  # by each new class's name


def either_suggested(*parts: Labels) -> np.ndarray | None:
    marks = [part.suggested for part in parts if part.suggested is not None]
    return np.any(marks, axis=0) if marks else None


def overlaid(earlier: Labels, later: Labels) -> Labels:
    """Their ids must agree. The later file corrects the earlier; where it repeats it, a pixel stays in its field."""
    new = (later.ids != 0) & (later.ids != earlier.ids)
    polygons = None
    if earlier.polygons is not None or later.polygons is not None:
        polygons = np.where(new, *(0 if part.polygons is None else part.polygons for part in (later, earlier)))
    changed = np.count_nonzero(earlier.ids[new])
    note = f"{changed:,} pixels have another class in a later label file, which is taken."
    notes = (*earlier.notes, *later.notes, *[note] * bool(changed))
    ids = np.where(new, later.ids, earlier.ids)
    return replace(earlier, ids=ids, polygons=polygons, notes=notes, suggested=either_suggested(earlier, later))


def classes_to_join(labels: Labels, asked: Mapping[str, Sequence[int | str]]) -> Groups:
    """`data.merge`, whose members are ids or names, and the ids that share a name."""
    names = labels.names
    spelt = {id_: spelling(names.get(id_, "")) for id_ in class_ids(labels)}
    homes: dict[int, str] = {}
    for name, members in asked.items():
        for member in members:
            ids = [id_ for id_, own in spelt.items() if spelling(str(member)) in (str(id_), own or None)]
            if not ids:
                known = [names.get(id_, str(id_)) for id_ in spelt]
                raise UserError(f"data.merge: the labels have no class {member}. {suggestion(str(member), known)}")
            if other := next((homes[id_] for id_ in ids if homes.get(id_, name) != name), None):
                raise UserError(f"data.merge puts {member} in both {other} and {name}. Leave it in one.")
            homes |= dict.fromkeys(ids, name)
    titles = {spelling(name): name for name in asked}
    for id_ in (id_ for id_ in spelt if spelt[id_] and id_ not in homes):
        homes[id_] = titles.setdefault(spelt[id_], names[id_])
    groups = {name: sorted(id_ for id_ in homes if homes[id_] == name) for name in titles.values()}
    return {
        name: Members(ids=ids, names=[names[id_] for id_ in ids if id_ in names])
        for name, ids in groups.items()
        if len(ids) > 1 or (ids and name in asked)
    }


def joined_classes(labels: Labels, groups: Groups) -> Labels:
    """`groups` are from `classes_to_join`. A named class is known by its name, as another file's ids may differ."""
    if not groups:
        return labels
    new: dict[int, int] = {}
    names, present = dict(labels.names), class_ids(labels)
    for name, members in groups.items():
        texts = set(map(spelling, (name, *members["names"])))
        named = [id_ for id_, own in labels.names.items() if spelling(own) in texts]
        ids = [*named, *(id_ for id_ in members["ids"] if id_ not in labels.names)]
        if not set(ids).isdisjoint(present):
            new |= dict.fromkeys(ids, min(ids))
            names[min(ids)] = name
    kept = {id_: name for id_, name in names.items() if new.get(id_, id_) == id_}
    return replace(labels, ids=with_ids(labels.ids, new), names=kept, joined=groups)
