"""A table, and its forms for a terminal, a spreadsheet and a paper. Users' text stays text in each."""

import csv
import io
import re
from dataclasses import dataclass

import rich.box
import rich.table
from rich.text import Text

TOP = "†"  # after a score that is the best, or tied with it
WIDE = 40  # characters, beyond which a column of LaTeX wraps

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {TOP: r"$^\dagger$"}
_LATEX |= {character: "\\" + character for character in "&%$#_{}"}


@dataclass(frozen=True)
class Measure:
    mean: float
    deviation: float | None  # the sample's; None for a single value
    digits: int
    top: bool = False

    def __str__(self) -> str:
        spread = "" if self.deviation is None else f" ± {self.deviation:.{self.digits}f}"
        return f"{self.mean:.{self.digits}f}{spread}" + f" {TOP}" * self.top


class Probability(Measure):
    def __str__(self) -> str:
        least = 10**-self.digits
        return f"<{least:.{self.digits}f}" if self.mean < least else super().__str__()


Cell = str | int | float | Measure


def _line(cell: Cell) -> str:
    return " ".join(str(cell).split())


def _is_top(cell: Cell) -> bool:
    return isinstance(cell, Measure) and cell.top


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell != "-" and cell.lstrip()[:1] in tuple("=+-@") else cell


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[Cell]]
    note: str = ""  # under it; a CSV file has no place for one

    def _numeric(self, column: int) -> bool:
        return any(not isinstance(row[column], str) for row in self.rows)

    def rich(self) -> rich.table.Table:
        table = rich.table.Table(title=Text(self.title), title_justify="left", box=rich.box.SIMPLE_HEAD)
        table.caption, table.caption_justify = Text(self.note) if self.note else None, "left"
        for column, heading in enumerate(self.headings):
            table.add_column(Text(heading), justify="right" if self._numeric(column) else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(_line(cell), "bold" * _is_top(cell)) for cell in row))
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
            text = re.sub(r"([\\`*\[\]<>|&~$]|\b_|_\b)", r"\\\1", _line(cell))
            return f"**{text}**" if _is_top(cell) else text

        rule = ["---:" if self._numeric(column) else "---" for column in range(len(self.headings))]
        lines = [list(map(escape, self.headings)), rule, *(list(map(escape, row)) for row in self.rows)]
        body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"**{escape(self.title)}**\n\n{body}" + f"\n{escape(self.note)}\n" * bool(self.note)

    def latex(self) -> str:
        def escape(cell: Cell) -> str:
            text = _line(cell).translate(str.maketrans(_LATEX))
            return rf"\textbf{{{text}}}" if _is_top(cell) else text

        def layout(column: int) -> str:
            wide = any(len(_line(row[column])) > WIDE for row in self.rows)
            return "r" if self._numeric(column) else r"p{0.45\linewidth}" if wide else "l"

        columns = "".join(map(layout, range(len(self.headings))))
        rows: list[list[Cell]] = [[*self.headings], *self.rows]
        head, *body = (" & ".join(map(escape, row)) + r" \\" for row in rows)
        lines = [r"\begin{table}", rf"\caption{{{escape(self.title)}}}", rf"\begin{{tabular}}{{{columns}}}", r"\hline"]
        lines += [head, r"\hline", *body, r"\hline", r"\end{tabular}"]
        lines += [rf"\par\smallskip{{\footnotesize {escape(self.note)}}}"] * bool(self.note)
        return "\n".join([*lines, r"\end{table}", ""])
