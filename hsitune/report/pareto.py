"""The trials that no other beats on every objective."""

import numpy as np

from hsitune.report.result import Result
from hsitune.report.tables import Cell, Measure, Table
from hsitune.report.trials import Trial, describe, ranked

HEADINGS = {"n_bands": "bands", "model_size": "model size", "predict_time": "seconds per million pixels"}


def pareto_front(trials: list[Trial], objectives: list[str]) -> list[Trial]:
    """Best score first. Of trials that tie on everything, one is kept."""
    front: list[Trial] = []
    points = np.empty((0, len(objectives)))
    for trial in ranked(trials, objectives):  # in this order no trial can beat an earlier one
        point = trial.objectives(objectives)
        if not (points >= point).all(1).any():
            front.append(trial)
            points = np.vstack([points, point])
    return front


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
