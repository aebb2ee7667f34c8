"""The tables of `search.compare` and `search.repeats`: each group's test scores as mean ± deviation."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Any

from hsitune.report.tables import Cell, Measure, Table
from hsitune.study.result import Result, Tested


@dataclass(frozen=True)
class Row:
    """A group, over the repeats."""

    label: dict[str, Any]
    repeats: list[Tested]

    @property
    def cells(self) -> list[Cell]:
        return ["-" if value is None else value for value in self.label.values()] or ["all"]

    @property
    def title(self) -> str:
        return " ".join(map(str, self.cells))

    def measure(self, value: Callable[[Tested], float | None], digits: int = 2, scale: float = 100) -> Cell:
        values = [scale * found for tested in self.repeats if (found := value(tested)) is not None]
        return Measure(mean(values), stdev(values) if len(values) > 1 else None, digits) if values else "-"

    def overall(self) -> dict[str, Cell]:
        return {
            "OA (%)": self.measure(lambda tested: tested.test.oa),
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


def rows(result: Result) -> list[Row]:
    groups: dict[str, Row] = {}
    for tested in result.comparison:
        groups.setdefault(json.dumps(tested.label), Row(tested.label, [])).repeats.append(tested)
    return list(groups.values())


def _classes(result: Result) -> dict[int, str]:
    found = {row.id: row.name for tested in result.comparison for row in tested.test.classes if row.pixels}
    return {id_: f"{id_} {found[id_]}".strip() for id_ in sorted(found)}


def group_table(result: Result, per_class: bool = False) -> Table:
    """A row for each group."""
    groups, classes = rows(result), _classes(result) if per_class else {}
    headings = [
        *(groups[0].label or ["group"]),
        *groups[0].overall(),
        *(f"class {name} (%)" for name in classes.values()),
    ]
    return Table(
        "Test scores", headings, [[*row.cells, *row.overall().values(), *map(row.accuracy, classes)] for row in groups]
    )


def paper_tables(result: Result, width: int) -> list[Table]:
    """The papers' layout: a row for each class and score, and a column for each of up to `width` groups."""
    groups, tables = rows(result), []
    for start in range(0, len(groups), width):
        part = groups[start : start + width]
        body: list[list[Cell]] = [
            [name, *(row.accuracy(id_) for row in part)] for id_, name in _classes(result).items()
        ]
        overall = [row.overall() for row in part]
        body += [[name, *(scores[name] for scores in overall)] for name in overall[0]]
        tables.append(Table("Accuracy by class (%)", ["class", *(row.title for row in part)], body))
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
        scores = [line[value].overall()["OA (%)"] if value in line else "-" for value in across]
        average = mean(score.mean for score in scores if isinstance(score, Measure))
        body.append([*first, *scores, Measure(average, None, 2)])
    return Table(f"OA (%) by {keys[-1]}", [*keys[:-1], *map(str, across), "mean"], body)


def printed_tables(result: Result, width: int = 12) -> list[Table]:
    """Every table of the comparison. Accuracy by class is left to the CSV file if the groups are many."""
    by_class = paper_tables(result, width) if len(rows(result)) <= 24 else []
    return [*by_class, group_table(result), *filter(None, [cross_table(result)])]


def exports(result: Result) -> dict[str, str]:
    """The comparison's text by file suffix."""
    tables = printed_tables(result)
    return {
        ".csv": group_table(result, per_class=True).csv(),
        ".md": "\n".join(table.markdown() for table in tables),
        ".tex": "\n".join(table.latex() for table in tables),
    }
