"""Whether new labels helped: two results on the labels that both held out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hsitune.data.classes import spelling
from hsitune.data.footprint import look_up
from hsitune.data.image import Pixels
from hsitune.study.ledger import Ledger, read_ledger
from hsitune.study.preview import finalist_file, read_arrays, write_arrays
from hsitune.study.result import Change, Finalist, Result
from hsitune.study.stored import read_result
from hsitune.training.paired import lead_on
from hsitune.workspace import Workspace, created

Part = Literal["test", "validation"]


def save_hits(folder: Path, finalist: Finalist, part: Part, pixels: Pixels, predicted: np.ndarray) -> None:
    """Which held-out pixels it got right. `predicted` has ids, and may end early."""
    pixels = pixels[np.arange(len(predicted))]
    hits = {"places": np.c_[pixels.rows, pixels.columns].astype(np.int32), "right": pixels.labels == predicted}
    write_arrays(finalist_file(folder, finalist, f"-{part}-hits.npz"), hits)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A study's result, with its labels."""

    folder: Path
    result: Result
    ledger: Ledger

    @classmethod
    def of(cls, folder: Path, key: str | None = None) -> "Outcome | None":
        """Its last, or the one with that key. None if it has none, or kept no record of its labels."""
        result = read_result(folder, key)
        return cls(folder, result, ledger) if result and (ledger := read_ledger(folder)) else None

    def hits(self, part: Part) -> np.ndarray:
        """For each labelled pixel: 1 if it was right, 0 if wrong, and -1 if it was not held out."""
        part = "test" if self.result.split.protocol == "nested" else part
        if not (file := finalist_file(self.folder, self.result.best, f"-{part}-hits.npz")).exists():
            return np.full(len(self.ledger.labelled), -1)
        stored = read_arrays(file)
        return np.r_[stored["right"], -1][look_up(self.ledger.labelled.places, stored["places"])]

    @property
    def search(self) -> dict[str, Any]:
        """What else than labels could make a result differ."""
        about = json.loads((self.folder / "study.json").read_bytes())
        asked = about["spec"].get("search", {})
        others = {name: digest for name, digest in about["fingerprints"].items() if name != "split"}
        return others | {"budget": [asked.get("trials"), asked.get("time")]}


def _matched(new: Ledger, old: Ledger) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel: its index among the old or -1, and whether it had the same class there.

    A class is known by its name where both have that, since a new name can renumber the rest.
    """
    place, ids = new.labelled.among(old.labelled), {spelling(name): id_ for id_, name in new.names}
    renumbered = {id_: ids.get(spelling(name), id_) for id_, name in old.names}
    present, which = np.unique(old.labelled.ids, return_inverse=True)
    before = np.array([renumbered.get(id_, id_) for id_ in present.tolist()])[which]
    return place, (place >= 0) & (before[place] == new.labelled.ids)


def compare(new: Outcome, old: Outcome, part: Part = "test") -> Change | None:
    """None if their labels are the same, or were split in other ways, or if no unchanged one was held out by both."""
    if new.ledger.cut != old.ledger.cut:
        return None
    place, unchanged = _matched(new.ledger, old.ledger)
    added, corrected = int(np.sum(place < 0)), int(np.sum((place >= 0) & ~unchanged))
    removed = int(np.sum(old.ledger.labelled.among(new.ledger.labelled) < 0))
    ours, theirs = new.hits(part), old.hits(part)[place]
    # A class is far easier within its only field than on a second one.
    within = np.isin(new.ledger.labelled.ids, new.result.split.within_field)
    alike = within == np.isin(old.ledger.labelled.ids, old.result.split.within_field)[place]
    if not (added or corrected or removed) or not (shared := unchanged & alike & (ours >= 0) & (theirs >= 0)).any():
        return None
    ours, theirs, field = ours[shared] == 1, theirs[shared] == 1, new.ledger.fields[shared]
    lead = lead_on(ours, theirs, field)
    noise = max(lead.noise, 1 / lead.fields) if (ours == theirs).all() else lead.noise  # the next field might differ
    before = old.search
    return Change(
        study=old.folder.name,
        added=added,
        corrected=corrected,
        removed=removed,
        pixels=len(field),
        fields=len(np.unique(field)),
        before=float(theirs.mean()),
        after=float(ours.mean()),
        gain=lead.mean,
        interval=(max(-1.0, lead.mean - noise), min(1.0, lead.mean + noise)),
        verdict="unclear" if abs(lead.mean) <= noise else "better" if lead.mean > 0 else "worse",
        also_changed=[name for name, value in new.search.items() if before.get(name) != value],
    )


def label_change(workspace: Workspace, folder: Path, result: Result) -> Change | None:
    """Against the last labels under its name that were others, and if it can, a search of those that was like its own.

    Further experiments on the same labels are compared only with their like.
    """
    if not (ledger := read_ledger(folder)):
        return None
    new = Outcome(folder, result, ledger)
    earlier = [each for each in workspace.study_folders(result.name) if created(each) < created(folder)]
    last, repeated, changes = "", False, []
    for each in sorted(earlier, key=created, reverse=True):
        if old := Outcome.of(each):
            repeated |= old.ledger.given == new.ledger.given
            if last in ("", old.ledger.given) and (change := compare(new, old)):
                last = old.ledger.given
                changes.append(change)
    best = min(changes, key=lambda change: len(change.also_changed), default=None)
    return None if best and repeated and set(best.also_changed) - {"budget"} else best
