"""Choose `auto`'s starting settings from cached out-of-fold predictions. No scored label plays a part."""

import json
from pathlib import Path

import numpy as np

from benchmarks.suite.pool import Cached
from hsitune.data.splits.nested import FOLDS
from hsitune.pipeline.blend import calibrating_power
from hsitune.search.ensembling import weighed_errors
from hsitune.spec.auto_space import PORTFOLIO

SIZE = 12
STEPS = 12  # of a blend's selection
SLOWEST = 0.7  # seconds for a trial, on average over the tasks
WITHOUT = Path(__file__).with_name("portfolios")


def products(task: Cached) -> np.ndarray:
    """Folds × settings × settings: the quadratic form that gives a mixture's Brier score on each fold."""
    evidence, held = task.evidence, task.held
    errors = weighed_errors(held, [calibrating_power(found, evidence.truth) for found in held], evidence)
    folds = (errors[:, evidence.fold % FOLDS == fold].reshape(len(errors), -1) for fold in range(FOLDS))
    return np.stack([fold @ fold.T for fold in folds])


def loss(forms: np.ndarray, members: list[int]) -> float:
    """Over the tasks, the root of the Brier score on each fold of the blend that the other folds select."""
    own = forms[..., members, :][..., members]
    others, counts = own.sum(1, keepdims=True) - own, np.zeros(own.shape[:-1])
    for _ in range(STEPS):
        costs = 2 * np.einsum("tfij,tfj->tfi", others, counts) + np.einsum("tfii->tfi", others)
        counts += np.eye(len(members))[costs.argmin(-1)]
    return float(np.sqrt(np.einsum("tfi,tfij,tfj->t", counts, own, counts)).mean() / STEPS)


def portfolio(forms: np.ndarray, seconds: np.ndarray) -> list[int]:
    """Each setting is the one that adds most to those before it. The pool's first, the baseline, always runs."""
    chosen, quick = [0], np.flatnonzero(seconds.mean(0) <= SLOWEST).tolist()
    while len(chosen) <= SIZE:
        chosen.append(
            min((place for place in quick if place not in chosen), key=lambda new: loss(forms, [*chosen, new]))
        )
    return chosen[1:]


def learn(tasks: list[Cached]) -> None:
    """Write the product's portfolio, and for each scene one that was chosen without it."""
    forms, seconds = np.stack([products(task) for task in tasks]), np.stack([task.seconds for task in tasks])
    scenes = np.array([task.task.scene for task in tasks])
    WITHOUT.mkdir(exist_ok=True)
    for scene, file in {"": PORTFOLIO, **{scene: WITHOUT / f"{scene}.json" for scene in scenes}}.items():
        places = portfolio(forms[scenes != scene], seconds[scenes != scene])
        file.write_text("[\n" + ",\n".join(f"  {json.dumps(tasks[0].settings[place])}" for place in places) + "\n]\n")
