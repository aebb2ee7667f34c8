"""The spatial split: whole fields where it can, and sets that lie a gap apart."""

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.splits.sides import extended
from hsitune.data.splits.split import Split, field_numbers
from hsitune.data.splits.territory import FIT, HELD, divide, near

ATTEMPTS = 48


def _stands(pixels: Pixels, side: np.ndarray, gap: int) -> bool:
    """Whether earlier sides still have two classes each, and their gap, which another grid would change."""
    several = all(len(np.unique(pixels.labels[side == own])) > 1 for own in (FIT, HELD))
    return several and not near(pixels, side == FIT, gap)[side == HELD].any()


class SpatialSplitter:
    """Cuts the test pixels once, and then validation from the rest, with any number of folds."""

    def __init__(self, labels: Labels, share: float, gap: int, seed: int, kept: np.ndarray | None = None) -> None:
        """`kept` has the sides of an earlier split, which its pixels keep."""
        labelled = Pixels.on(labels)
        fields = field_numbers(labels, labelled)
        rng = np.random.default_rng([seed, 0])
        if kept is not None and _stands(labelled, kept[0], gap):
            side = extended(labelled, fields, kept[0], 1 - share, gap, rng)
            self.kept = list(kept[1:, side == FIT])
        else:
            side, self.kept = divide(labelled, fields, 1 - share, gap, rng, ATTEMPTS), []
        self.gap, self.seed, self.labelled = gap, seed, len(labelled)
        self.train, self.test, self.fields = labelled[side == FIT], labelled[side == HELD], fields[side == FIT]
        cut = np.isin(self.fields, np.unique(fields[side == HELD]))
        self.within_field = tuple(np.unique(self.train.labels[cut]).tolist())

    def split(self, validation: float, folds: int) -> Split:
        """Training pixels too near a fold's validation pixels sit that fold out, and return for the refit."""
        rng = np.random.default_rng([self.seed, 1])
        share, attempts = (validation, ATTEMPTS) if folds == 1 else (1 / folds, max(1, ATTEMPTS // folds))
        spent = np.zeros(len(self.train), bool)
        cut = []
        keeps = len(self.kept) == folds and all(_stands(self.train, side, self.gap) for side in self.kept)
        for fold in range(folds):
            if keeps:
                side = extended(self.train, self.fields, self.kept[fold], share, self.gap, rng, spent)
            else:
                side = divide(self.train, self.fields, share, self.gap, rng, attempts, spent)
            if not (side == HELD).any():
                break
            cut.append((np.flatnonzero(side == FIT), np.flatnonzero(side == HELD)))
            spent |= side == HELD
        return Split(self.train, tuple(cut), self.test, self.within_field, self._notes(spent, len(cut), folds))

    def _notes(self, validated: np.ndarray, folds: int, wanted: int) -> tuple[str, ...]:
        classes = np.unique(self.train.labels)
        untested = np.setdiff1d(classes, self.test.labels)
        unvalidated = np.setdiff1d(classes, self.train.labels[validated])
        cramped = f"too small or too hemmed in for three sets {self.gap} pixels apart"
        fates = {
            f"{cramped}: trained on and mapped, but neither validated nor tested": np.intersect1d(
                untested, unvalidated
            ),
            f"{cramped}: trained on and validated, but not tested": np.setdiff1d(untested, unvalidated),
            f"{cramped}: trained on and tested, but not validated": np.setdiff1d(unvalidated, untested),
            "a single field, which was cut in two, so the score is within-field": np.array(self.within_field),
        }
        notes = [
            f"{'Class' if len(ids) == 1 else 'Classes'} {', '.join(map(str, ids))} "
            f"{'is' if len(ids) == 1 else 'are each'} {fate}."
            for fate, ids in fates.items()
            if len(ids)
        ]
        if lost := self.labelled - len(self.train) - len(self.test):
            notes.insert(0, f"{lost:,} of {self.labelled:,} labelled pixels lie in the gap between training and test.")
        if folds < wanted:
            notes.append(f"The training pixels have room for {folds} of the {wanted} folds.")
        return tuple(notes)
