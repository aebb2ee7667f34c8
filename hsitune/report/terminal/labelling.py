"""What `hsitune sample`, `area`, `audit` and `suggest` print."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich import box
from rich.table import Table

from hsitune.labelling.area import Areas, Interval
from hsitune.labelling.audit import Audit
from hsitune.labelling.places import Point

SHOWN = 10  # of a list that is in a file too


def _table(left: Sequence[str], right: Sequence[str], rows: Iterable[Iterable[object]]) -> Table:
    table = Table(*left, box=box.SIMPLE_HEAD)
    for heading in right:
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(*map(str, row))
    return table


def sample_table(points: list[Point], sizes: dict[int, int], names: dict[int, str]) -> Table:
    drawn = Counter(point.about["mapped"] for point in points)
    rows = ((id_, names.get(id_, ""), f"{size:,}", f"{drawn[id_]:,}") for id_, size in sizes.items())
    return _table(("class", "name"), ("mapped pixels", "points"), rows)


def _accuracy(value: float | None, interval: Interval | None) -> str:
    return f"{value:.0%} ({100 * interval[0]:.0f}–{100 * interval[1]:.0f})" if interval else "-"


def area_table(areas: Areas) -> Table:
    unit = "pixels" if areas.classes[0].mapped_ha is None else "ha"
    amounts = [
        [getattr(row, f"mapped_{unit}"), getattr(row, f"estimated_{unit}"), *getattr(row, f"interval_{unit}")]
        for row in areas.classes
    ]
    digits = sum(sum(amount[0] for amount in amounts) < 1000 / 10**place for place in range(7))  # four figures in all
    rows = []
    for row, amount in zip(areas.classes, amounts, strict=True):
        mapped, estimated, low, high = (f"{value:,.{digits * (unit == 'ha')}f}" for value in amount)
        users = _accuracy(row.users_accuracy, row.users_accuracy_interval)
        producers = _accuracy(row.producers_accuracy, row.producers_accuracy_interval)
        rows.append((f"{row.id} {row.name}".strip(), mapped, estimated, f"{low}–{high}", users, producers))
    return _table(("class",), (f"mapped\n{unit}", f"estimated\n{unit}", _span(areas), "user's", "producer's"), rows)


def _span(areas: Areas) -> str:
    return "95% interval" if areas.random else "bounds"


def area_headline(areas: Areas) -> str:
    (low, high), checked = areas.oa_interval, sum(row.checked for row in areas.classes)
    return f"OA {areas.oa:.1%} of the map's area ({_span(areas)} {low:.1%} to {high:.1%}), from {checked:,} pixels."


def _point_table(points: list[Point], headings: Sequence[str], cells: Callable[[dict[str, Any]], list[str]]) -> Table:
    """The first few."""
    keys = ["image"] * bool(points[0].image) + ["row", "column"]
    rows = ([*(getattr(point, key) for key in keys), *cells(point.about)] for point in points[:SHOWN])
    return _table([*keys, *headings], (), rows)


def suggestion_table(points: list[Point]) -> Table:
    return _point_table(points, ["reason"], lambda about: [about["reason"]])


def audit_parts(audit: Audit) -> list[Table | str]:
    def title(id_: int) -> str:
        return f"{id_} {audit.names.get(id_, '')}".strip()

    def cells(about: dict[str, Any]) -> list[str]:
        return [f"{about['pixels']:,}", title(about["label"]), f"{about['probability']:.0%}", title(about["suggested"])]

    disputed = [point for point in audit.points if point.about["label"] != point.about["suggested"]]
    parts: list[Table | str] = []
    if disputed:
        parts.append(_point_table(disputed, ["pixels", "label", "probability", "looks like"], cells))
    parts.append(
        f"Models that had not seen them dispute {len(disputed):,} of {len(audit.suspects):,} points or fields. They "
        "err too: check the first ones on the ground or in a sharper image before changing any."
    )
    for pair in audit.pairs[:SHOWN]:
        parts.append(
            f"{' and '.join(map(title, pair.classes))} are hard to tell apart: on average {pair.confused:.0%} of one "
            f"is taken for the other. Joining them with data.merge would gain {100 * pair.gain:.1f} points of OA."
        )
    return [*parts, *audit.notes]
