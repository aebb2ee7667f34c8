"""The report: one HTML page with no script, which asks for nothing outside itself."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from hsitune.report.comparison import overlap_span
from hsitune.report.html import layout, map_sections, model_sections, search_sections
from hsitune.report.html.answers import answers
from hsitune.report.html.record import Record
from hsitune.report.html.svg import css
from hsitune.report.terminal.summary import summary_lines
from hsitune.study.preview import as_yaml
from hsitune.study.trials import describe
from hsitune.version import VERSION

if TYPE_CHECKING:
    from jinja2 import Environment

FINDINGS = (
    map_sections.class_map,
    map_sections.doubts,
    map_sections.areas,
    model_sections.classes,
    map_sections.spectra,
    map_sections.scene,
)
METHOD = (
    model_sections.comparison,
    search_sections.pareto,
    model_sections.split,
    search_sections.leaderboard,
    search_sections.progress,
    search_sections.importance,
    search_sections.slices,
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
    for function in (css, layout.parts, layout.column_kinds, layout.ends_in_text):
        environment.filters[function.__name__] = function
    environment.filters["percent"] = "{:.3%}".format
    return environment


def build_page(record: Record) -> Page:
    findings, method = ([section for part in parts for section in part(record)] for parts in (FINDINGS, METHOD))
    html = (
        templates()
        .get_template("report.html")
        .render(
            record=record,
            result=record.result,
            warnings=_warnings(record),
            answers=answers(record),
            findings=findings,
            overlaps=record.result and overlap_span(record.result),
            lines=_lines(record),
            notes=_notes(record),
            method=method,
            spec=as_yaml(record.preview.spec),
            version=VERSION,
        )
    )
    return Page(html, dict(each.file() for section in findings + method for each in section.figures if each.name))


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


def _warnings(record: Record) -> list[str]:
    """What to know before reading anything else."""
    if not (result := record.result):
        return ["This study has not finished, so nothing has been tested. Run its spec again to go on."]
    if len(record.trials) > (concluded := sum(result.trials.model_dump().values())):
        return [f"The study has been extended and has not finished. Its result is that of {concluded} trials."]
    return []


def _notes(record: Record) -> list[str]:
    notes = [*(record.result.notes if record.result else ()), *record.notes]
    if not record.thorough:
        notes.append("This copy was made as the search ended. The command hsitune report adds the slower figures.")
    return notes
