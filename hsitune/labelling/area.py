"""What `hsitune area` reports."""

import numpy as np
from pydantic import BaseModel

from hsitune.data.pixel_size import pixel_hectares
from hsitune.errors import UserError, suggestion
from hsitune.labelling.class_maps import ClassMap, pooled_names, pooled_sizes
from hsitune.labelling.estimates import Estimate, Tally
from hsitune.labelling.reference import Reference

MOST_UNCHECKED = 0.05  # of the map, in classes with no reference pixel

Interval = tuple[float, float]


class ClassEstimate(BaseModel):
    id: int
    name: str
    checked: int  # reference pixels that are mapped as it
    mapped_pixels: int
    estimated_pixels: float
    interval_pixels: Interval
    mapped_ha: float | None = None  # if a pixel's size is known
    estimated_ha: float | None = None
    interval_ha: Interval | None = None
    users_accuracy: float | None = None
    users_accuracy_interval: Interval | None = None
    producers_accuracy: float | None = None
    producers_accuracy_interval: Interval | None = None


class Areas(BaseModel):
    oa: float
    oa_interval: Interval
    classes: list[ClassEstimate]
    counts: list[list[int]]  # reference pixels, by mapped class × reference class
    random: bool  # if not, the intervals are bounds
    notes: list[str]


def estimate_areas(maps: list[ClassMap], reference: Reference, pixel_size: float | None = None) -> Areas:
    sizes, hectares = pooled_sizes(maps), pixel_size**2 / 10_000 if pixel_size else _hectares(maps)
    ids = np.union1d(list(sizes), reference.truth).tolist()
    counts = np.zeros((len(ids), len(ids)), np.int64)
    np.add.at(counts, (np.searchsorted(ids, reference.mapped), np.searchsorted(ids, reference.truth)), 1)
    tally = Tally(counts, np.array([sizes.get(id_, 0) for id_ in ids]), reference.random)
    rows = [_row(tally, place, id_, reference.names.get(id_, ""), hectares) for place, id_ in enumerate(ids)]

    unchecked = [row for row in rows if row.mapped_pixels and not row.checked]
    if (share := sum(row.mapped_pixels for row in unchecked) / tally.sizes.sum()) > MOST_UNCHECKED:
        raise UserError(
            f"No reference pixel lies in class {_listed(unchecked)}, which is {share:.0%} of the map, so no area can "
            "be estimated. Label at least two of its points; hsitune sample draws some in every class."
        )
    notes = [*dict.fromkeys(note for each in maps for note in each.labels.notes), *reference.notes]
    notes += _notes(maps, tally, rows)
    if not hectares:
        notes.append("The map has no coordinate system, so areas are in pixels. For hectares, give --pixel-size.")
    oa = tally.overall_accuracy()
    return Areas(oa=oa[0], oa_interval=oa[1:], classes=rows, counts=counts.tolist(), random=tally.random, notes=notes)


def _hectares(maps: list[ClassMap]) -> float | None:
    areas = [pixel_hectares(each.scene) or 0 for each in maps]
    if max(areas) > 1.01 * min(areas):
        raise UserError("The maps' pixels differ in size, so one sample cannot weigh them. Check each on its own.")
    return float(np.average(areas, weights=[sum(each.sizes.values()) for each in maps])) or None


def _row(tally: Tally, place: int, id_: int, name: str, hectares: float | None) -> ClassEstimate:
    size, pixels = int(tally.sizes[place]), tally.pixels(place)
    row = ClassEstimate(
        id=id_,
        name=name,
        checked=int(tally.checked[place]),
        mapped_pixels=size,
        estimated_pixels=pixels.value,
        interval_pixels=pixels[1:],
    )
    if hectares:
        area = Estimate(*(hectares * end for end in pixels))
        row.mapped_ha, row.estimated_ha, row.interval_ha = hectares * size, area.value, area[1:]
    if users := tally.users_accuracy(place):
        row.users_accuracy, row.users_accuracy_interval = users.value, users[1:]
    if producers := tally.producers_accuracy(place):
        row.producers_accuracy, row.producers_accuracy_interval = producers.value, producers[1:]
    return row


def _notes(maps: list[ClassMap], tally: Tally, rows: list[ClassEstimate]) -> list[str]:
    notes, names, total = [], pooled_names(maps), int(tally.sizes.sum())
    if blank := sum(each.labels.ids.size for each in maps) - total:
        notes.append(f"{blank:,} pixels are no-data or unclassified, and are in no area here.")
    for row in (row for row in rows if not row.mapped_pixels):
        hint = suggestion(row.name, names.values()) if row.id not in names else ""
        notes.append(f"Class {_listed([row])} is not on the map. {hint * hint.startswith('Did')}".strip())
    if not tally.random and tally.checked.sum() < total:
        notes.append(
            f"The reference is areas, not a random sample of pixels, and covers {tally.checked.sum() / total:.0%} of "
            "the map. The estimates hold only if the rest is like that part, which training labels never are, so the "
            "bounds allow the rest to be anything. For 95% intervals, label the points from hsitune sample."
        )
    elif thin := [row for row in rows if row.checked < min(2, row.mapped_pixels)]:
        notes.append(
            f"Class {_listed(thin)} has under two reference pixels, so the intervals allow its ground to be anything."
        )
    return notes


def _listed(rows: list[ClassEstimate]) -> str:
    return ", ".join(f"{row.id} {row.name}".strip() for row in rows)
