"""The report's sections on the trials."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from statistics import mean
from typing import Any

from hsitune.methods.base import STAGES
from hsitune.pipeline.pipeline import Pipeline
from hsitune.report.comparison import rows
from hsitune.report.front import HEADINGS, pareto_table
from hsitune.report.html.record import SCORE_NAMES, Record, choice_name
from hsitune.report.html.section import Figure, Section
from hsitune.report.html.svg import INK, RING, Series, bars, chart
from hsitune.report.tables import Cell, Measure, Table
from hsitune.study.pareto import pareto_front
from hsitune.study.trials import Trial

LEADERS, SLICES, CURVES, REASONS = 20, 12, 5, 10
LEAST_SHARE = 0.01
NOTHING = {"reduce": "reducer", "filter": "filter"}


def _varied(record: Record, trial: Trial) -> str:
    """Such as `pca(n_bands=20) > svm`, less every stage and parameter that is the same wherever it was used."""
    parts, varied = [], [key for key in trial.params if choice_name(trial, key) in record.searched]
    for stage, method in zip(STAGES, trial.methods, strict=True):
        if own := [key for key in varied if key.startswith(f"{stage}.")]:
            parts.append(f"{method}({', '.join(_assigned(key.partition('.')[2], trial.params[key]) for key in own)})")
        elif stage in record.searched:
            parts.append(f"no {NOTHING[stage]}" if method == "none" else method)
    return " > ".join(parts) or "-"


def _assigned(name: str, value: Any) -> str:
    return f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"


def _constant(record: Record) -> str:
    """What `_varied` leaves out, but for defaults."""
    found = {}
    for trial in {trial.methods: trial for trial in record.scored}.values():
        for method in Pipeline.of(trial.params).stages:
            fixed = [
                _assigned(key, value)
                for key, value in method.params.items()
                if value != method.parameters[key].default and f"{method.name}.{key}" not in record.searched
            ]
            if fixed or (method.stage not in record.searched and method.name != "none"):
                found[method.name] = f"{method.name}({', '.join(fixed)})" if fixed else method.name
    return f" The same wherever used: {', '.join(found.values())}." * bool(found)


def leaderboard(record: Record) -> Iterator[Section]:
    members = record.result.best.members if record.result else []
    body: list[list[Cell]] = [
        [
            place,
            trial.number,
            Measure(record.score(trial), None, 2),
            Measure(trial.scores["brier"], None, 3),
            Measure(trial.seconds, None, 1),
            _varied(record, trial) + (" (winner)" if len(members) == 1 else " (blended)") * (trial.number in members),
        ]
        for place, trial in enumerate(record.ranking, 1)
        if place <= LEADERS or trial.number in members
    ]
    headings = ["place", "trial", f"{SCORE_NAMES[record.objective]} (%)", "Brier score", "seconds", "what varied"]
    tables = [Table("", headings, body)] * bool(body)
    if reasons := Counter(trial.reason[:300] for trial in record.trials if trial.state == "failed"):
        failures: list[list[Cell]] = [[count, reason] for reason, count in reasons.most_common(REASONS)]
        tables.append(Table("Failed trials", ["trials", "reason"], failures))
    if tables:
        text = "Ranked on validation pixels; the lower Brier score breaks ties." + _constant(record)
        yield Section("Leaderboard", text, tables=tables)


def _by_state(record: Record, x: Callable[[Trial], Any], trials: Iterable[Trial], keyed: bool = True) -> list[Series]:
    points = defaultdict(list)
    for trial in trials:
        points[trial.state].append((x(trial), record.score(trial)))
    return [
        Series(points["pruned"], "pruned, at its best until then" * keyed, 1, hollow=True),
        Series(points["complete"], "complete" * keyed),
    ]


def progress(record: Record) -> Iterator[Section]:
    if len(record.scored) < 2:
        return
    steps: list[tuple[float, float]] = []
    for trial in sorted(record.ranking, key=lambda trial: trial.clock):
        if not steps or record.score(trial) > steps[-1][1]:
            steps += [(trial.clock, score) for _, score in steps[-1:]] + [(trial.clock, record.score(trial))]
    steps.append((max(trial.clock for trial in record.scored), steps[-1][1]))
    best = Series(steps, "best so far", line=True, marks=False, colour=INK)
    series = [*_by_state(record, lambda trial: trial.clock, record.scored), best]
    drawn = chart(series, "seconds of searching", record.axis)
    yield Section("Progress", "Each trial, at the time when it ended.", [Figure("progress", drawn)])


def importance(record: Record) -> Iterator[Section]:
    if not record.importances:
        return
    shares = {name: share for name, share in list(record.importances.items())[:SLICES] if share >= LEAST_SHARE}
    text, figures = f"In these {len(record.scored):,} trials, no choice stands out from chance.", []
    if shares:
        text = (
            f"The share of the variance in these {len(record.scored):,} trials' scores that goes with each choice"
            f"{', so it is rough' * (len(record.scored) < 100)}. A method's parameter counts only in the trials that "
            "used the method, and choices that changed together share the credit. A choice with no bar may still "
            "matter: these trials do not show it."
        )
        drawn = bars(shares | {"all else": max(0, 1 - sum(shares.values()))}, "Parameter importances")
        figures.append(Figure("importance", drawn))
    yield Section("Importance", text, figures)


def slices(record: Record) -> Iterator[Section]:
    searched, shares = record.searched, [name for name, share in record.importances.items() if share >= LEAST_SHARE]
    figures, commonest = [], sorted(searched, key=lambda name: -len(searched[name]))
    for place, name in enumerate(list(dict.fromkeys([*shares, *commonest]))[:SLICES], 1):
        values = searched[name]
        having = [trial for trial in record.scored if trial.number in values]
        series = _by_state(record, lambda trial, values=values: values[trial.number], having, keyed=False)  # type: ignore[misc]
        figures.append(Figure(f"slice-{place:02}", chart(series, name, record.axis, 210, log="x")))
    if figures:
        text = "The score against one choice, while the others vary too. Hollow squares are pruned trials."
        yield Section("Slices", text, figures, layout="small")


def learning_curves(record: Record) -> Iterator[Section]:
    folds = record.preview.split["folds"]
    trained = [trial for trial in record.ranking if trial.progress.steps > folds and "loss" in trial.progress.curves]

    def curves(name: str, scale: float) -> list[Series]:
        series = []
        for place, trial in enumerate(trained[:CURVES]):
            first_fold = trial.progress.curves[name][: trial.progress.steps // folds]
            points = [(epoch, scale * value) for epoch, value in enumerate(first_fold, 1) if math.isfinite(value)]
            series.append(Series(points, f"{trial.number}: {trial.stages}", place, line=True, marks=False))
        return series

    if trained:
        figures = [
            Figure("validation-curves", chart(curves(record.objective, 100), "epoch", record.axis)),
            Figure("loss-curves", chart(curves("loss", 1), "epoch", "training loss", log="y")),
        ]
        text = "The best trials that train by epochs" + ", on their first fold" * (folds > 1)
        yield Section("Learning curves", f"{text}.", figures)


def _lines(points: Iterable[tuple[str, int, float]], name: str, axis: str) -> list[Figure]:
    """The best score at each count, as a line for each label. Nothing, unless one has several counts."""
    best: dict[str, dict[int, float]] = defaultdict(dict)
    for label, count, score in points:
        best[label][count] = max(score, best[label].get(count, score))
    if all(len(line) < 2 for line in best.values()):
        return []
    series = [Series(sorted(best[label].items()), label, place, line=True) for place, label in enumerate(sorted(best))]
    return [Figure(name, chart(series, "bands or components", axis, log="x"))]


def band_count(record: Record) -> Iterator[Section]:
    points = (
        (trial.params["reduce"], int(trial.progress.costs["n_bands"]), 100 * trial.scores["oa"])
        for trial in record.ranking
    )
    figures = _lines(points, "oa-by-bands", "best validation OA (%)")
    tested = []
    for group in rows(record.result) if record.result else ():
        label = dict(group.label)
        if count := label.pop("n_bands", None) or label.pop("reduce.n_bands", None):
            score = mean(100 * each.test.oa for each in group.repeats)
            tested.append((" ".join(str(value) for value in label.values() if value is not None), count, score))
    if figures := figures + _lines(tested, "test-oa-by-bands", "test OA (%)"):
        yield Section("Accuracy and bands", "OA against the number of bands, for each reducer.", figures)


def pareto(record: Record) -> Iterator[Section]:
    if len(record.objectives) < 2 or not (front := pareto_front(record.scored, record.objectives)):
        return
    figures = []
    for other in record.objectives[1:]:

        def at(scores: dict[str, float], costs: dict[str, float], other: str = other) -> tuple[float, float]:
            cost = costs[other] if other in HEADINGS else 100 * scores[other]
            return round(cost) if other in ("n_bands", "model_size") else cost, 100 * scores[record.objective]

        def point(trial: Trial) -> tuple[float, float]:
            return at(trial.scores, trial.progress.costs)

        numbers = [(*point(trial), str(trial.number)) for trial in front] * (len(front) <= 15)
        series = [
            Series([point(trial) for trial in record.ranking], "trials", hollow=True, colour="#999"),
            Series(sorted(map(point, front)), "front", 3, len(record.objectives) == 2, colour="#0072B2", notes=numbers),
        ]
        if best := record.result and record.result.best:
            series.append(Series([at(best.validation, best.costs)], "registered", RING, hollow=True, colour="#D55E00"))
        axis = HEADINGS.get(other) or f"validation {SCORE_NAMES[other]} (%)"
        figures.append(Figure(f"pareto-{other}", chart(series, axis, record.axis, log="x")))
    text = "The trials that no other beats on every objective. Run the spec with --trial N to register another of them."
    tables = [pareto_table(record.result)] if record.result else []
    yield Section("Pareto front", text, figures, tables)
