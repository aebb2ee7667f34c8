"""Which rows of a comparison are tied with the best."""

import json
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from hsitune.study.result import Standing, Tested
from hsitune.training.paired import LEVEL, Tally, against_the_best, lead

Tallies = Mapping[int, Tally]  # a row's, by repeat


def by_row(comparison: Iterable[Tested]) -> list[list[Tested]]:
    """Each row's repeats."""
    rows: dict[str, list[Tested]] = {}
    for tested in comparison:
        rows.setdefault(json.dumps(tested.label), []).append(tested)
    return list(rows.values())


def standings(labels: Sequence[dict[str, Any]], rows: Sequence[Tallies]) -> list[Standing]:
    """One for each row. Where several rows have each share of the labels, each share has a best of its own."""
    contests: dict[float | None, list[int]] = {}
    for place, label in enumerate(labels):
        contests.setdefault(label.get("label_share") if len(label) > 1 else None, []).append(place)
    found = [Standing(label=label, mark="untested") for label in labels]
    for places in contests.values():
        fullest = max((rows[place] for place in places), key=lambda row: sum(own.sizes.sum() for own in row.values()))
        if len(places := [place for place in places if _pair(rows[place], fullest)]) < 2:
            continue
        best = max(places, key=lambda place: fmean(tally.oa for tally in rows[place].values()))
        places.remove(best)
        leads = [lead([(rows[place][repeat], rows[best][repeat]) for repeat in fullest]) for place in places]
        if not leads[0].freedom:  # to call them all tied would pass for a finding
            for place in (best, *places):
                found[place].fields = leads[0].fields
            continue
        found[best] = Standing(label=labels[best], mark="best", fields=leads[0].fields)
        for place, own, p in zip(places, leads, against_the_best([own.p for own in leads]), strict=True):
            found[place] = Standing(
                label=labels[place],
                mark="worse" if p < LEVEL else "tied",
                gap=own.mean,
                noise=own.noise,
                p=p,
                fields=own.fields,
            )
    return found


def _pair(ours: Tallies, theirs: Tallies) -> bool:
    return ours.keys() == theirs.keys() and all(ours[repeat].pairs_with(theirs[repeat]) for repeat in ours)
