"""The trials that no other beats on every objective."""

import numpy as np

from hsitune.study.trials import Trial, ranked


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
