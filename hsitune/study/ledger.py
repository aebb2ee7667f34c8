"""What a study keeps of its labels: where they lie and how they were split, for itself and for later studies."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data.footprint import Footprint
from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.scene import Scene
from hsitune.data.splits.sides import places_among
from hsitune.data.splits.split import digest, field_numbers
from hsitune.data.survey import Survey
from hsitune.spec.past import Past, Recall, no_history
from hsitune.spec.plan import Plan
from hsitune.spec.schema import Spec
from hsitune.study.preview import read_arrays, write_arrays

FILE = "labels.npz"


@dataclass(frozen=True, eq=False)
class Ledger:
    """Its arrays have an entry for each labelled pixel, row by row."""

    given: str  # `given_digest`
    cut: str  # `cut_digest`
    labelled: Footprint
    names: list[tuple[int, str]]
    fields: np.ndarray
    sides: np.ndarray  # of the first split, as it was cut
    tried: np.ndarray  # whether any trial was handed it
    past: Past

    @property
    def seen(self) -> list[Footprint]:
        """Every label that its trials' settings owe anything to."""
        return [self.labelled[self.tried], *self.past.behind]


def cut_digest(spec: Spec) -> str:
    """Splits that are asked for alike can keep to each other."""
    split = spec.split
    amount = None if split.protocol == "masks" else split.train
    return digest(json.dumps([split.model_dump(exclude={"train", "test"}), amount]))


def given_digest(spec: Spec, labels: Labels, survey: Survey) -> str:
    """Plans that agree in this have one past, whatever has happened in the workspace between them."""
    marks = np.zeros(0) if labels.suggested is None else np.flatnonzero(labels.suggested & (labels.ids != 0))
    return digest(survey.digest, Pixels.of(labels.ids), marks, cut_digest(spec), spec.search.start_from or "")


def save_ledger(plan: Plan, folder: Path) -> None:
    labels, given = plan.labels, given_digest(plan.spec, plan.labels, plan.survey)
    pixels, before = Pixels.of(labels.ids), read_ledger(folder)
    same = before is not None and before.given == given
    labelled = before.labelled if before and same else Footprint.of(plan.scene, plan.survey.digest, pixels)
    tried = np.zeros(len(pixels), bool)
    for split in plan.splits:
        tried[places_among(pixels, split.train)] = True
    names, numbers = sorted(labels.names.items()), field_numbers(labels, pixels)
    ledger = Ledger(given, cut_digest(plan.spec), labelled, names, numbers, plan.sides, tried, plan.past)
    parts = {"labelled.": labelled, "past.": plan.past, "": ledger}
    parts |= {f"behind{place}.": each for place, each in enumerate(plan.past.behind)}
    flat = {prefix + name: value for prefix, part in parts.items() for name, value in vars(part).items()}
    write_arrays(folder / FILE, flat | {"labelled": None, "past": None, "past.behind": len(plan.past.behind)})


def read_ledger(folder: Path) -> Ledger | None:
    """None for a study of format 1."""
    if not (folder / FILE).exists():
        return None
    flat: dict[str, Any] = read_arrays(folder / FILE)

    def part[T: (Footprint, Past, Ledger)](kind: type[T], prefix: str) -> T:
        return kind(**{each.name: flat[prefix + each.name] for each in fields(kind)})

    behind = [part(Footprint, f"behind{place}.") for place in range(flat["past.behind"])]
    past = replace(part(Past, "past."), behind=behind)
    return replace(part(Ledger, ""), labelled=part(Footprint, "labelled."), past=past)


def as_recorded(folder: Path) -> Recall:
    """Gives a study's own plan again, unless its files have changed."""

    def recall(spec: Spec, scene: Scene, survey: Survey) -> Past:
        assert scene.labels is not None
        if (ledger := read_ledger(folder)) and ledger.given == given_digest(spec, scene.labels, survey):
            return ledger.past
        return no_history(spec, scene, survey)

    return recall
