"""The closing words of `hsitune run`."""

import os
import shlex
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from hsitune.console import duration
from hsitune.data.splits.unscored import unscored_text
from hsitune.report.comparison import overlap_span, printed_tables
from hsitune.report.front import pareto_table
from hsitune.study.result import Result
from hsitune.study.scores import ClassScores, Scores
from hsitune.study.trials import describe, stage_names
from hsitune.workspace import Workspace

UNLIKE = 0.1  # of the points that would have to change class to have the map's shares


def class_table(scores: Scores, within_field: list[int] | None = None) -> Table:
    table = Table("class", "name", box=box.SIMPLE_HEAD)
    for heading in ("pixels", "precision", "recall", "F1"):
        table.add_column(heading, justify="right")
    for row in scores.classes:
        mark = " (within-field)" if row.id in (within_field or ()) else ""
        shares = (f"{value:.1%}" if row.pixels else "-" for value in (row.precision, row.recall, row.f1))
        table.add_row(str(row.id), row.name + mark, f"{row.pixels:,}", *shares)
    return table


def headline(scores: Scores) -> str:
    low, high = scores.oa_interval
    return f"OA {scores.oa:.2%} (95% interval {low:.1%} to {high:.1%}), AA {scores.aa:.2%}, kappa {scores.kappa:.4f}"


def command(workspace: str | Path, *words: object) -> str:
    """A line to type, which names the workspace unless it is the default."""
    option = [] if Path(workspace) == Workspace().root else ["--workspace", str(workspace)]
    return shlex.join(["hsitune", *map(str, words), *option])


def _tuning_lines(result: Result) -> list[tuple[str, str]]:
    if not (baseline := result.baseline):
        return []
    if result.best.members == [baseline.trial]:
        return [("Tuning", "No trial beat the first, untuned one.")] if baseline.rivals else []
    text = (
        f"{100 * baseline.gain:+.1f} points of OA on the same pixels against the untuned "
        f"{stage_names(baseline.params)} (trial {baseline.trial}, {baseline.validation['oa']:.2%}): "
        f"{'beyond' if baseline.exceeds_noise else 'within'} the noise of ±{100 * baseline.noise:.1f}."
    )
    return [("Tuning", text)]


def _title(row: ClassScores) -> str:
    return f"{row.id} ({row.name})" if row.name else str(row.id)


def _share_lines(result: Result) -> list[tuple[str, str]]:
    """What the OA is of, where points misstate the classes' shares."""
    rows = [row for row in result.test.classes if row.pixels]
    gaps = [row.pixels / result.split.test - result.mapped.get(row.id, 0) for row in rows]
    if not (result.split.protocol == "nested" and result.split.scattered and sum(map(abs, gaps)) / 2 > UNLIKE):
        return []
    row = rows[max(range(len(rows)), key=lambda place: abs(gaps[place]))]
    by_area = sum(result.mapped.get(row.id, 0) * row.recall for row in rows)
    text = (
        f"That OA is of the labelled points, not of the map's area: class {_title(row)} is "
        f"{row.pixels / result.split.test:.0%} of the points and {result.mapped.get(row.id, 0):.0%} of the map. "
        f"With the classes in the map's shares it would be about {by_area:.0%}."
    )
    return [("Shares", text)]


def _missed_lines(result: Result) -> list[tuple[str, str]]:
    rows = [row for row in result.test.classes if row.pixels and not row.recall]
    text = f"Class{'es' * (len(rows) > 1)} {', '.join(map(_title, rows))}: no test pixel was right. Label more."
    return [("Not found", text)] * bool(rows)


def _label_lines(result: Result) -> list[tuple[str, str]]:
    lines = [("Unscored", said)] if (said := unscored_text(result.split.suggested, result.split.seen)) else []
    if not (change := result.change):
        return lines
    counts = {"added": change.added, "corrected": change.corrected, "removed": change.removed}
    made = " and ".join(f"{count:,} {how}" for how, count in counts.items() if count)
    answer = {"better": "They helped", "worse": "They did harm", "unclear": "The difference is within the noise"}
    others = f" The {' and '.join(change.also_changed)} changed too." * bool(change.also_changed)
    fields = f" in {change.fields:,} fields" * (not result.split.scattered)
    low, high = (100 * end for end in change.interval)
    text = (
        f"Labelled pixels since study {change.study}: {made}.{others} {answer[change.verdict]}: on the "
        f"{change.pixels:,} pixels{fields} that both held out, OA went from {change.before:.1%} to {change.after:.1%} "
        f"({100 * change.gain:+.1f} points, 95% interval {low:+.1f} to {high:+.1f})."
    )
    return [("New labels", text), *lines]


def _mapping_lines(result: Result) -> list[tuple[str, str]]:
    sentences = [f"This scene should take about {duration(took)}." for took in [result.mapping_seconds] if took]
    if taught := result.distillation:
        check = f"agrees with the blend on {taught.agreement:.1%} of pixels, at an expected cost of "
        check += f"{100 * taught.loss:.1f} points of OA"
        kept = f"The model is a small one that learned the blend's map. It {check}. "
        kept += "To register the blend itself, set search.ensemble=blend."
        sentences.append(kept if taught.kept else f"The blend stays, as a faster copy lost too much: it {check}.")
    return [("Mapping", " ".join(sentences))] * bool(sentences)


def summary_lines(result: Result) -> list[tuple[str, str]]:
    best, split, counts, objective = result.best, result.split, result.trials, result.objectives[0]
    winner = f"trial {best.trial}: {describe(best.params)}"
    if "model.epochs" in best.params:
        winner += f", stopped at epoch {best.epoch}"
    if len(best.members) > 1:
        winner = f"a blend of {len(best.members)} trials, led by {winner}"
    times = "once" if result.times_tested == 1 else f"{result.times_tested} times"
    tested = f"This workspace has scored its test set {times}."
    validated = split.validation
    if split.protocol == "nested":
        validated = split.test  # fewer, if the winner was cut short
        tested = (
            f"Each of {split.folds} folds is held out in turn, and the model then learns from {result.fitted_on:,} "
        )
        tested += "pixels. The interval is for as much new ground."
    lines = [
        (
            "Trials",
            f"{counts.complete} complete, {counts.pruned} pruned, {counts.failed} failed "
            f"in {result.search_seconds:.0f} s",
        ),
        ("Winner", winner),
        (
            "Validation",
            f"{objective} {best.validation[objective]:.2%} on {validated:,} pixels",
        ),
        *_tuning_lines(result),
        ("Test", f"{headline(result.test)} on {split.test:,} pixels"),
        *_label_lines(result),
        *_share_lines(result),
        *_missed_lines(result),
        ("Split", f"{split.protocol}, {split.train:,} training pixels. {tested}"),
        (
            "Context",
            f"{split.overlap:.1%} of test windows ({split.window} × {split.window} pixels) overlap a training window. "
            f"Position alone scores {split.position_only_oa:.1%}."
            + (
                f" That overlap is the winner's: the table's rows have {span}."
                if (span := overlap_span(result))
                else ""
            ),
        ),
        *_mapping_lines(result),
    ]
    if promotion := result.promotion:
        role = f"the {promotion.alias}" if promotion.alias else "not the champion"
        lines.append(("Model", f"{result.model} is {role}" + (f": {promotion.reason}" if promotion.reason else ".")))
    if result.refitted:
        lines.append(("Note", "It was then refitted on every label. The test score is from before that refit."))
    return lines + [("Note", text) for text in result.advice]


def print_comparison(result: Result, console: Console) -> None:
    for table in printed_tables(result, width=max(2, (console.width - 36) // 16)):
        console.print(table.rich())


def print_summary(result: Result, console: Console) -> None:
    if result.comparison:
        print_comparison(result, console)
    else:
        console.print(class_table(result.test, result.split.within_field))
    if result.pareto:
        console.print(pareto_table(result).rich())
    for heading, text in summary_lines(result):
        console.print(f"{heading:<11}{text}", soft_wrap=True)
    console.print(
        f"{'Study':<11}{result.study}" + f", in MLflow at {result.address}" * bool(result.address), soft_wrap=True
    )
    steps: list[tuple[object, ...]] = [
        ("predict", result.model, "CUBE", "-o", "map.tif"),
        ("report", result.model, "-o", "report.html"),
    ]
    if not os.environ.get("MLFLOW_TRACKING_URI", "").startswith("http"):  # a server has its own
        steps.append(("ui",))
    if result.promotion and result.promotion.alias != "champion":
        steps.append(("promote", result.name, result.promotion.version))
    if result.comparison:
        steps.append(("table", result.model, "-o", "table.tex"))
    if others := [point.trial for point in result.pareto if point.trial != result.best.trial]:
        steps.append(("run", "SPEC", "--trial", others[0]))
    console.print("\nNext:")
    for words in steps:
        console.print(f"  {command(result.workspace, *words)}", soft_wrap=True)
