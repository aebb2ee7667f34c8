"""The Pareto front as a table."""

from hsitune.report.tables import Cell, Measure, Table
from hsitune.study.result import Result
from hsitune.study.trials import describe

HEADINGS = {"n_bands": "bands", "model_size": "model size", "predict_time": "seconds per million pixels"}


def pareto_table(result: Result) -> Table:
    rows: list[list[Cell]] = []
    for point in result.pareto:
        values = [
            Measure(point.costs[name], None, 2 * (name == "predict_time"))
            if name in HEADINGS
            else Measure(100 * point.validation[name], None, 2)
            for name in result.objectives
        ]
        mark = " (registered)" if [point.trial] == result.best.members else ""
        rows.append([point.trial, *values, describe(point.params) + mark])
    headings = [HEADINGS.get(name, f"validation {name} (%)") for name in result.objectives]
    return Table("Pareto front", ["trial", *headings, "setting"], rows)
