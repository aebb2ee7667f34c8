"""Class ids and names: giving them, overriding them, and making several files agree on them."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hsitune.data.labels import Labels
from hsitune.errors import UserError

Classes = Mapping[int, str] | Sequence[str]


def class_ids(*labels: Labels) -> list[int]:
    return sorted({number for part in labels for number in np.unique(part.ids[part.ids > 0]).tolist()})


def _spelling(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())


def number_names(
    texts: Iterable[str], known: Mapping[int, str] | None = None, taken: int = 0
) -> tuple[list[int], dict[int, str]]:
    """An id for each text, and all the names. New names follow the known and `taken`; case and spacing do not count."""
    names = dict(known or {})
    table = {_spelling(name): number for number, name in names.items()}
    numbers, last = [], max([taken, *names])
    for text in texts:
        if _spelling(text) not in table:
            table[_spelling(text)] = last = last + 1
            names[last] = text
        numbers.append(table[_spelling(text)])
    return numbers, names


def _renumbered(labels: Labels, known: Mapping[int, str], taken: int = 0) -> Labels:
    """Labels whose ids were made up, with the known ids of their names instead."""
    numbers, names = number_names(labels.names.values(), known, taken)
    lookup = np.zeros(max(labels.names) + 1, np.int32)
    lookup[list(labels.names)] = numbers
    colours = {int(lookup[number]): colour for number, colour in labels.colours.items()}
    return replace(labels, ids=lookup[labels.ids], names=names, colours=colours)


def with_classes(labels: Labels, classes: Classes | None, present: Sequence[int] | None = None) -> Labels:
    """Apply `data.classes`. Where the file holds names alone, names found in `classes` take their ids from it."""
    if not classes:
        return labels
    given = dict(classes) if isinstance(classes, Mapping) else dict(enumerate(classes, 1))
    if labels.by_name and set(map(_spelling, given.values())) & set(map(_spelling, labels.names.values())):
        known = {number: name for number, name in given.items() if number > 0}
        return replace(_renumbered(labels, known), by_name=False)
    if not isinstance(classes, Mapping):
        present = present or class_ids(labels)
        if len(classes) == len(present):
            given = dict(zip(present, classes, strict=True))
        elif len(classes) < max(present, default=0):
            raise UserError(
                f"data.classes has {len(classes)} names, and the labels have {len(present)} classes, with ids "
                f"{', '.join(map(str, present))}. Give a name for each, or map ids to names: {{{present[0]}: Water}}."
            )
        elif _spelling(classes[0]) in ("background", "unlabelled", "unlabeled", "unclassified", "undefined"):
            given = dict(enumerate(classes))
    return replace(labels, names=labels.names | {key: name for key, name in given.items() if key > 0})


def reconcile(parts: Sequence[Labels], renamed: bool = False) -> list[Labels]:
    """Make one id mean one class in every part. `renamed`: the user names the classes, so files may disagree."""
    fixed = [part for part in parts if not part.by_name]
    names: dict[int, str] = {}
    for part in fixed:
        for number, name in part.names.items():
            if _spelling(names.setdefault(number, name)) != _spelling(name) and not renamed:
                raise UserError(
                    f"Class {number} is {names[number]!r} in one label file and {name!r} in another. Use the same "
                    "ids in all, or if these are one class, name it in data.classes."
                )
    if len(fixed) < len(parts) and not names and class_ids(*fixed):
        if not renamed:
            raise UserError(
                "One label file has class names alone and another has ids alone. Match them in data.classes, "
                "as in {1: Water, 2: Forest}."
            )
        return list(parts)
    agreed, taken = [], max(class_ids(*fixed), default=0)
    for part in parts:
        if part.by_name:
            part = _renumbered(part, names, taken)
            names = part.names
        agreed.append(part)
    colours = {number: colour for part in reversed(agreed) for number, colour in part.colours.items()}
    return [replace(part, names=names, colours=colours) for part in agreed]


def check_several(labels: Labels, where: str) -> None:
    if len(present := class_ids(labels)) < 2:
        found = f"only one class (id {present[0]})" if present else "no labelled pixel"
        raise UserError(
            f"There is {found} in {where}, and a classifier needs at least two classes. Label another; ids of 0 or "
            "less mean unlabelled."
        )
