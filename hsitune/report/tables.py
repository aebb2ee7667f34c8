"""A table, and its forms for a terminal, a spreadsheet and a paper. Users' text stays text in each."""

import csv
import io
import re
from dataclasses import dataclass

import rich.box
import rich.table
from rich.text import Text

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True)
class Measure:
    mean: float
    deviation: float | None  # the sample's; None for a single value
    digits: int

    def __str__(self) -> str:
        spread = "" if self.deviation is None else f" ± {self.deviation:.{self.digits}f}"
        return f"{self.mean:.{self.digits}f}{spread}"


Cell = str | int | float | Measure


def _line(cell: Cell) -> str:
    return " ".join(str(cell).split())


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell != "-" and cell.lstrip()[:1] in tuple("=+-@") else cell


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[Cell]]

    def _numeric(self, column: int) -> bool:
        return any(not isinstance(row[column], str) for row in self.rows)

    def rich(self) -> rich.table.Table:
        table = rich.table.Table(title=Text(self.title), title_justify="left", box=rich.box.SIMPLE_HEAD)
        for column, heading in enumerate(self.headings):
            table.add_column(Text(heading), justify="right" if self._numeric(column) else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(_line(cell)) for cell in row))
        return table

    def csv(self) -> str:
        """Means and deviations go in columns of their own, as numbers."""
        spread = [
            any(isinstance(cell, Measure) and cell.deviation is not None for cell in column)
            for column in zip(*self.rows, strict=True)
        ]
        lines: list[list[object]] = [[]]
        for heading, split in zip(self.headings, spread, strict=True):
            lines[0] += [_inert(heading), _inert(f"{heading} deviation")][: 1 + split]
        for row in self.rows:
            lines.append([])
            for cell, split in zip(row, spread, strict=True):
                pair = [cell.mean, cell.deviation] if isinstance(cell, Measure) else [_inert(cell), None]
                lines[-1] += [round(part, 6) if isinstance(part, float) else part for part in pair[: 1 + split]]
        csv.writer(text := io.StringIO()).writerows(lines)
        return text.getvalue()

    def markdown(self) -> str:
        def escape(cell: Cell) -> str:
            return re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", _line(cell))

        rule = ["---:" if self._numeric(column) else "---" for column in range(len(self.headings))]
        lines = [list(map(escape, self.headings)), rule, *(list(map(escape, row)) for row in self.rows)]
        return f"**{escape(self.title)}**\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        def escape(cell: Cell) -> str:
            return _line(cell).translate(str.maketrans(_LATEX))

        columns = "".join("r" if self._numeric(column) else "l" for column in range(len(self.headings)))
        rows: list[list[Cell]] = [[*self.headings], *self.rows]
        head, *body = (" & ".join(map(escape, row)) + r" \\" for row in rows)
        lines = [r"\begin{table}", rf"\caption{{{escape(self.title)}}}", rf"\begin{{tabular}}{{{columns}}}", r"\hline"]
        return "\n".join([*lines, head, r"\hline", *body, r"\hline", r"\end{tabular}", r"\end{table}", ""])
