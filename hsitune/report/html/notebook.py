"""A result in a notebook."""

from typing import TYPE_CHECKING, Self

from hsitune.report.html.page import templates
from hsitune.report.terminal.summary import summary_lines
from hsitune.study.result import Result
from hsitune.study.trials import Trial

if TYPE_CHECKING:
    from pandas import DataFrame


class ShownResult(Result):
    """What `hsitune.run` returns."""

    @classmethod
    def of(cls, result: Result, history: list[Trial]) -> Self:
        return cls.model_validate(dict(result) | {"history": history})

    def to_dataframe(self) -> "DataFrame":
        """A row for each trial, indexed by its number. Scores and parameters are named as in MLflow."""
        from pandas import DataFrame

        trials = self.history
        groups = {tested.group: tested for tested in self.comparison}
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

    def _repr_html_(self) -> str:
        return templates().get_template("summary.html").render(lines=summary_lines(self))
