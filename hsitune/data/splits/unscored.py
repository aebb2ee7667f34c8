"""Labels that may train a model, and must never score it."""

from dataclasses import replace

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.splits.nested import MARGIN, named
from hsitune.data.splits.sides import sides_of, with_sides
from hsitune.data.splits.split import Split, field_numbers, scattered
from hsitune.data.splits.territory import FIT, HELD, NEITHER, near


def never_scoring(split: Split, labels: Labels, unscored: np.ndarray, joining: np.ndarray, gap: int | None) -> Split:
    """The `unscored` pixels leave the test. Those `joining` then train, wherever they lie clear of what is held out.

    Both are masks over the labelled pixels, and the split need not hold them. Clear means in another field and beyond
    the gap, or at least not touching; with no gap, under a protocol that ignores fields, it means on other ground.
    """
    pixels = Pixels.on(labels)
    sides, field = sides_of(split, pixels), field_numbers(labels, pixels)
    tests = sides[1:] if split.nested else sides[:1]
    tests[(tests == HELD) & unscored] = NEITHER
    margin = 1 if scattered(field, pixels.showings) else MARGIN

    def clear_of(held: np.ndarray) -> np.ndarray:
        if gap is None or not held.any():
            return ~np.isin(pixels.spots, pixels.spots[held])
        close = near(pixels, held, max(gap, margin)) | np.isin(field, field[held])
        if split.whole_images and pixels.sites is not None:
            close |= np.isin(pixels.sites, pixels.sites[held])
        return ~close

    sides[0, joining & clear_of(sides[0] == HELD)] = FIT
    for side in sides[1:]:
        side[joining & (sides[0] == FIT) & clear_of(side == HELD)] = FIT
    split = with_sides(split, pixels, sides)
    within = tuple(id_ for id_ in split.within_field if id_ in split.test.labels)
    lost = np.setdiff1d(pixels.labels[unscored], pixels.labels[~unscored]).tolist()
    notes = [f"{named(lost)} without a label that may score, and so not scored."] if lost else []
    return replace(split, within_field=within, notes=(*split.notes, *notes))


def unscored_text(suggested: int, seen: int) -> str:
    """Empty if every label may score."""
    sentences = [
        (suggested, "were suggested. They are no random sample, so they train and never score."),
        (seen, "were seen by the study of search.start_from, so they do not count towards the score."),
    ]
    return " ".join(f"{count:,} labelled pixel(s) {fate}" for count, fate in sentences if count)
