"""The Pareto front as a table."""

from hsitune.report.tables import Cell, Measure, Table
from hsitune.study.result import Result
from hsitune.study.trials import describe

HEADINGS = {"n_bands": "bands", "model_size": "model size", "predict_time": "seconds per million pixels"}


def pareto_table(result: Result) -> Table:
    """The registered model always has a row: the last, if it is a blend or a trial off the front."""
    rows: list[list[Cell]] = []
    best = result.best
    apart = best.members not in [point.members for point in result.pareto]
    for point in result.pareto + [best] * apart:
        values = [
            Measure(point.costs[name], None, 2 * (name == "predict_time"))
            if name in HEADINGS
            else Measure(100 * point.validation[name], None, 2)
            for name in result.objectives
        ]
        setting = describe(point.params)
        if len(point.members) > 1:
            setting = f"a blend of {len(point.members)}, led by {setting} (registered)"
        elif point.members == best.members:
            setting += " (registered, off the front)" if apart else " (registered)"
        rows.append([point.trial, *values, setting])
    headings = [HEADINGS.get(name, f"validation {name} (%)") for name in result.objectives]
    return Table("Pareto front", ["trial", *headings, "setting"], rows)
