"""The report: one HTML page with no script, which asks for nothing outside itself."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from hsitune.report.html import model_sections, search_sections
from hsitune.report.html.record import Record
from hsitune.report.html.section import with_legend
from hsitune.report.html.svg import css
from hsitune.report.terminal.summary import summary_lines
from hsitune.study.preview import as_yaml
from hsitune.study.trials import describe
from hsitune.version import VERSION

if TYPE_CHECKING:
    from jinja2 import Environment

SECTIONS = (
    model_sections.scene,
    model_sections.comparison,
    search_sections.pareto,
    model_sections.split,
    model_sections.classes,
    search_sections.leaderboard,
    search_sections.progress,
    search_sections.parameters,
    search_sections.learning_curves,
    model_sections.features,
    model_sections.bands,
    search_sections.band_count,
)


@dataclass(frozen=True)
class Page:
    html: str
    figures: dict[str, bytes]  # by file name


@cache
def templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("hsitune.report.html"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["css"] = css
    return environment


def build_page(record: Record) -> Page:
    sections = [section for part in SECTIONS for section in part(record)]
    html = (
        templates()
        .get_template("report.html")
        .render(
            record=record,
            result=record.result,
            lines=_lines(record),
            notes=_notes(record),
            sections=sections,
            spec=as_yaml(record.preview.spec),
            version=VERSION,
        )
    )
    figures = dict(figure.file() for section in sections for figure in section.figures if figure.name)
    if "map.png" in figures:  # on the page its legend is text
        figures["map.png"] = with_legend(figures["map.png"], sections[0].legend)
    return Page(html, figures)


def _lines(record: Record) -> list[tuple[str, str]]:
    if record.result:  # an alias may have moved since
        return [
            (head, "When this page was made: " * (head == "Model") + text)
            for head, text in summary_lines(record.result)
        ]
    states = Counter(trial.state for trial in record.trials)
    counts = ", ".join(f"{states[state]} {state}" for state in ("complete", "pruned", "failed"))
    lines = [("Trials", counts + f", {states['running']} not ended" * bool(states["running"]))]
    for best in record.ranking[:1]:
        pixels = record.preview.split["validation"]
        lines.append(("Leading", f"trial {best.number}: {describe(best.params)}"))
        lines.append(("Validation", f"{record.objective} {record.score(best):.2f}% on {pixels:,} pixels"))
    return lines


def _notes(record: Record) -> list[str]:
    if not (result := record.result):
        return ["This study has not finished, so nothing has been tested. Run its spec again to go on.", *record.notes]
    notes = [*result.notes, *record.notes]
    if len(record.trials) > (concluded := sum(result.trials.model_dump().values())):
        notes.append(f"The study has been extended and has not finished. Its result is that of {concluded} trials.")
    if not record.thorough:
        notes.append("This copy was made as the search ended. The command hsitune report adds the slower figures.")
    return notes
