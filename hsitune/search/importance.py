"""Which parameters set the best trials apart, by Optuna's PED-ANOVA."""

import warnings
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

from hsitune.report.html.record import is_numeric, spans_decades
from hsitune.study.trials import Trial

FEWEST = 10  # trials; with fewer the ranking is noise
FEWEST_BEST, SHARE_BEST = 4, 0.1
FEW_VALUES = 6  # count as choices: as a range, the gaps between them would pass for an effect


def importances(trials: list[Trial], searched: dict[str, dict[int, Any]], objective: str) -> dict[str, float]:
    """Shares that add up to 1, largest first. `searched` has each parameter's value by trial number."""
    if len(trials) < FEWEST or not searched or len({trial.scores[objective] for trial in trials}) < 2:
        return {}
    tried = {name: _distribution(list(values.values())) for name, values in searched.items()}
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize")
    # Only the order counts, and a pruned trial ranks below every complete one.
    for rank, trial in enumerate(
        sorted(trials, key=lambda trial: (trial.state == "complete", trial.rank([objective])))
    ):
        params = {name: values[trial.number] for name, values in searched.items() if trial.number in values}
        study.add_trial(optuna.create_trial(params=params, distributions={n: tried[n] for n in params}, value=rank))
    evaluator = PedAnovaImportanceEvaluator(target_quantile=max(SHARE_BEST, FEWEST_BEST / len(trials)))
    with warnings.catch_warnings(action="ignore"):  # of parameters that few trials have
        return get_param_importances(study, evaluator=evaluator)


def _distribution(values: list[Any]) -> BaseDistribution:
    if is_numeric(values) and len(set(values)) > FEW_VALUES:
        return FloatDistribution(min(values), max(values), log=spans_decades(values))
    return CategoricalDistribution(list(dict.fromkeys(values)))
