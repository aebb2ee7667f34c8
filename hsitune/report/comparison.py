"""The tables of `search.compare` and `search.repeats`: each group's test scores, its standing, and what it chose."""

import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import mean, stdev
from typing import Any

from hsitune.methods.base import STAGES
from hsitune.report.tables import TOP, Cell, Measure, Probability, Table
from hsitune.study.result import Result, Standing, Tested
from hsitune.study.standings import by_row
from hsitune.training.paired import LEVEL

FEW_FIELDS = 10
TOO_OLD = (
    "Ties are not marked: this result is from before hsitune kept each field's score, and each row's overlap and "
    "trials. Raise search.trials or search.time and run its spec again to add them."
)


@dataclass(frozen=True)
class Row:
    """A group, over the repeats."""

    number: int  # from 1
    repeats: list[Tested]
    standing: Standing

    @property
    def label(self) -> dict[str, Any]:
        return self.repeats[0].label

    @property
    def cells(self) -> list[Cell]:
        return ["-" if value is None else value for value in self.label.values()] or ["all"]

    @property
    def title(self) -> str:
        return " ".join(map(str, self.cells))

    @property
    def file(self) -> str:
        """Of its map. The number keeps rows apart, and the rest is safe on any disk and in LaTeX."""
        plain = unicodedata.normalize("NFKD", self.title).encode("ascii", "ignore").decode().lower()
        return "-".join([f"row-{self.number:02}", *re.findall(r"[a-z0-9]+", plain[:60])]) + ".png"

    def measure(self, value: Callable[[Tested], float | None], digits: int = 2, scale: float = 100) -> Cell:
        values = [scale * found for tested in self.repeats if (found := value(tested)) is not None]
        return Measure(mean(values), stdev(values) if len(values) > 1 else None, digits) if values else "-"

    @property
    def oa(self) -> Measure:
        oa = self.measure(lambda tested: tested.test.oa)
        assert isinstance(oa, Measure)
        return replace(oa, top=self.standing.mark in ("best", "tied"))

    def overall(self) -> dict[str, Cell]:
        return {
            "OA (%)": self.oa,
            "AA (%)": self.measure(lambda tested: tested.test.aa),
            "kappa": self.measure(lambda tested: tested.test.kappa, 4, 1),
            "parameters": round(mean(tested.size for tested in self.repeats)),
            "train (s)": self.measure(lambda tested: tested.train_seconds, 2, 1),
            "test (s)": self.measure(lambda tested: tested.test_seconds, 2, 1),
        }

    def accuracy(self, id_: int) -> Cell:
        return self.measure(
            lambda tested: next((c.recall for c in tested.test.classes if c.id == id_ and c.pixels), None)
        )

    def context(self) -> dict[str, Cell]:
        return {"overlap (%)": _mean_alone(self.measure(lambda tested: tested.overlap, 1))}

    def against_best(self) -> dict[str, Cell]:
        own = self.standing
        gap, noise = ("-" if value is None else Measure(100 * value, None, 2) for value in (own.gap, own.noise))
        p = "-" if own.p is None else Probability(own.p, None, 3)
        return {"standing": own.mark, "gap (points)": gap, "noise (points)": noise, "p": p}

    def choices(self) -> dict[str, dict[str, Cell]]:
        """By repeat, from 1; or under `all`, if the repeats agree."""
        found: dict[str, dict[str, Cell]] = {
            str(own.repeat + 1): {"trials": own.trials or "-", "window": own.window, "chosen": _chosen(own)}
            for own in self.repeats
        }
        first, *others = found.values()
        return {"all": first} if all(other == first for other in others) else found


def _mean_alone(cell: Cell) -> Cell:
    return replace(cell, deviation=None) if isinstance(cell, Measure) else cell


def _chosen(tested: Tested) -> str:
    """Its stages with the parameters that were searched. It needs no registry, so a plug-in may be absent."""
    finalist, stages = tested.finalist, []
    params = finalist.params
    for stage in (stage for stage in STAGES if params[stage] != "none"):
        keys = [key for key in (params if tested.searched is None else tested.searched) if key.startswith(f"{stage}.")]
        values = (f"{params[key]:.3g}" if isinstance(params[key], float) else params[key] for key in keys)
        text = ", ".join(f"{key.partition('.')[2]}={value}" for key, value in zip(keys, values, strict=True))
        stages.append(f"{params[stage]}({text})" if text else params[stage])
    blend = f"blend of {len(finalist.members)}, led by " * (len(finalist.members) > 1)
    return blend + " > ".join(stages) + f", epoch {finalist.epoch}" * ("model.epochs" in params)


def rows(result: Result) -> list[Row]:
    groups = by_row(result.comparison)
    standings = result.standings or [Standing(label=group[0].label, mark="untested") for group in groups]
    return [Row(number, *pair) for number, pair in enumerate(zip(groups, standings, strict=True), 1)]


def overlap_span(result: Result) -> str:
    """Such as `0.0% to 81.0%`, over the rows. Empty if that adds nothing to the winner's figure."""
    shares = [cell.mean for row in rows(result) for cell in row.context().values() if isinstance(cell, Measure)]
    ends = [f"{end(shares):.1f}%" for end in (min, max)] if len(shares) > 1 else []
    return "" if set(ends) <= {f"{result.split.overlap:.1%}"} else " to ".join(dict.fromkeys(ends))


def about_the_test(result: Result) -> str:
    """What the marks mean, and what they cannot see."""
    if len(groups := rows(result)) < 2:
        return ""
    if not result.standings:
        return TOO_OLD
    parts = []
    if tested := [row for row in groups if row.standing.mark != "untested"]:
        fields, repeats = min(row.standing.fields or 0 for row in tested), min(len(row.repeats) for row in tested)
        share = " of its share of the labels" * ("label_share" in groups[0].label and len(groups[0].label) > 1)
        parts += [
            f"Each row's test OA is paired with that of the best row{share}, with fields as the sample: they are worth "
            f"{fields:,.0f} of equal size{', too few to show any but a large gap' * (fields < FEW_FIELDS)}.",
            f"The variance across {repeats} repeats, each with its own split and seed, is included."
            if repeats > 1
            else "With one repeat it cannot see how much another seed or split would move a row: set search.repeats.",
            f"Noise is half the 95% interval of that one gap. p is corrected for the number of rows and for picking "
            f"the best. A row is tied unless p is under {LEVEL}, which does not show that it is as good.",
        ]
    untested = [row.standing for row in groups if row.standing.mark == "untested"]
    if any(own.fields for own in untested):
        parts.append("Rows are untested where most test pixels lie in one field, as fields are the sample. Label more.")
    if not all(own.fields for own in untested):
        parts.append("An untested row has no rival that was scored on the same pixels in every repeat.")
    return " ".join(parts)


def _key(groups: list[Row]) -> str:
    return f"{TOP} The best OA, or tied with it." * any(row.oa.top for row in groups)


def _classes(result: Result) -> dict[int, str]:
    found = {row.id: row.name for tested in result.comparison for row in tested.test.classes if row.pixels}
    return {id_: f"{id_} {found[id_]}".strip() for id_ in sorted(found)}


def _table(title: str, lines: list[tuple[Row, dict[str, Cell]]], note: str = "") -> Table:
    first, cells = lines[0]
    body = [[*row.cells, *own.values()] for row, own in lines]
    return Table(title, [*(first.label or ["group"]), *cells], body, note)


def group_table(result: Result) -> Table:
    """A row for each group."""
    groups = rows(result)
    note = _key(groups) if result.standings else about_the_test(result)
    return _table("Test scores", [(row, row.overall() | row.context()) for row in groups], note)


def standing_table(result: Result) -> Table | None:
    lines = [(row, {"OA (%)": row.oa} | row.against_best()) for row in rows(result)]
    return _table("Against the best row", lines, about_the_test(result)) if result.standings else None


def choice_table(result: Result) -> Table:
    groups = rows(result)
    repeated = any(len(row.choices()) > 1 for row in groups)
    lines = [
        (row, {"repeat": repeat} | cells if repeated else cells)
        for row in groups
        for repeat, cells in row.choices().items()
    ]
    return _table("What each row chose on validation", lines)


def whole_table(result: Result) -> Table:
    """Everything, with one line for each group."""
    classes, lines = _classes(result), []
    for row in rows(result):
        cells = row.overall() | {f"class {name} (%)": row.accuracy(id_) for id_, name in classes.items()}
        cells |= row.against_best() | row.context()
        cells["trials"] = _mean_alone(row.measure(lambda tested: tested.trials, scale=1))
        cells["window"] = max(tested.window for tested in row.repeats)
        chosen = {repeat: own["chosen"] for repeat, own in row.choices().items()}
        cells["chosen"] = chosen.get("all") or "; ".join(f"repeat {key}: {text}" for key, text in chosen.items())
        lines.append((row, cells | {"map": row.file}))
    return _table("Test scores", lines)


def paper_tables(result: Result, width: int) -> list[Table]:
    """The papers' layout: a row for each class and score, and a column for each of up to `width` groups."""
    groups, tables = rows(result), []
    for start in range(0, len(groups), width):
        part = groups[start : start + width]
        body: list[list[Cell]] = [
            [name, *(row.accuracy(id_) for row in part)] for id_, name in _classes(result).items()
        ]
        overall = [row.overall() | row.context() for row in part]
        body += [[name, *(scores[name] for scores in overall)] for name in overall[0]]
        tables.append(Table("Accuracy by class (%)", ["class", *(row.title for row in part)], body, _key(part)))
    return tables


def cross_table(result: Result) -> Table | None:
    """With two keys or more: OA with the last key across, and its mean over that key."""
    groups = rows(result)
    if len(keys := list(groups[0].label)) < 2:
        return None
    across = list(dict.fromkeys(row.cells[-1] for row in groups))
    lines: dict[tuple[Cell, ...], dict[Cell, Row]] = {}
    for row in groups:
        lines.setdefault(tuple(row.cells[:-1]), {})[row.cells[-1]] = row
    body: list[list[Cell]] = []
    for first, line in lines.items():
        scores: list[Cell] = [line[value].oa if value in line else "-" for value in across]
        body.append([*first, *scores, Measure(mean(row.oa.mean for row in line.values()), None, 2)])
    return Table(f"OA (%) by {keys[-1]}", [*keys[:-1], *map(str, across), "mean"], body, _key(groups))


def printed_tables(result: Result, width: int = 12) -> list[Table]:
    """Every table of the comparison. Accuracy by class is left to the CSV file if the groups are many."""
    by_class = paper_tables(result, width) if len(rows(result)) <= 24 else []
    others = group_table(result), cross_table(result), standing_table(result), choice_table(result)
    return [*by_class, *filter(None, others)]


def as_json(result: Result) -> dict[str, Any]:
    """Scores are fractions, as in `hsitune run --json`."""
    listed = [
        row.standing.model_dump(mode="json")
        | {"oa": mean(tested.test.oa for tested in row.repeats), "map": row.file}
        | {"repeats": [tested.model_dump(mode="json") for tested in row.repeats]}
        for row in rows(result)
    ]
    return {"name": result.name, "study": result.study, "note": about_the_test(result), "rows": listed}


def exports(result: Result) -> dict[str, str]:
    """The comparison's text by file suffix."""
    tables = printed_tables(result)
    return {
        ".csv": whole_table(result).csv(),
        ".md": "\n".join(table.markdown() for table in tables),
        ".tex": "\n".join(table.latex() for table in tables),
        ".json": json.dumps(as_json(result), indent=2),
    }
