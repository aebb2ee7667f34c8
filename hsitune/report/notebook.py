"""A result in a notebook."""

from typing import TYPE_CHECKING

from hsitune.report.page import templates
from hsitune.report.result import Result
from hsitune.report.summary import summary_lines

if TYPE_CHECKING:
    from pandas import DataFrame


def trials_frame(result: Result) -> "DataFrame":
    """A row for each trial, indexed by its number. Scores and parameters are named as in MLflow."""
    from pandas import DataFrame

    trials = result.history
    groups = {tested.group: tested for tested in result.comparison}
    outcomes = [
        {"state": trial.state}
        | {f"validation_{name}": value for name, value in trial.scores.items()}
        | {"best_epoch": trial.progress.epoch, "seconds": trial.seconds}
        | trial.progress.costs
        | ({"group": trial.group} if groups else {})
        | ({"repeat": tested.repeat} | tested.label if (tested := groups.get(trial.group)) else {})
        for trial in trials
    ]
    names = sorted({name for trial in trials for name in trial.params})
    rows = [
        outcome | {name: trial.params.get(name) for name in names} | {"reason": trial.reason}
        for outcome, trial in zip(outcomes, trials, strict=True)
    ]
    return DataFrame(rows, [trial.number for trial in trials]).rename_axis("trial")


def result_html(result: Result) -> str:
    return templates().get_template("summary.html").render(lines=summary_lines(result))
