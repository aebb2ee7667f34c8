"""A study of many trials, made up."""

import math
import random
from pathlib import Path

from hsitune.pipeline.validation import Progress
from hsitune.search.journal import open_study
from hsitune.spec.plan import make_plan
from hsitune.study.preview import save_preview
from hsitune.study.trials import Trial
from hsitune.workspace import Workspace

SPEC = {
    "name": "many",
    "data": {"scene": "indian_pines"},
    "split": {"protocol": "per_class", "train": 50, "small_class": 15},
    "space": {
        "reduce": {"mnf": "auto", "pca": "auto", "uniform": "auto"},
        "model": {"amamnet": {"auto": True, "epochs": 30}, "cnn": {"auto": True, "epochs": 30}},
    },
    "search": {"objective": ["oa", "n_bands"]},
}


def generated_study(root: Path, trials: int = 2000) -> Path:
    """An unfinished study. Nothing is trained: a trial's score is made up from its number of bands."""
    plan, home, rng = make_plan(SPEC), Workspace(root), random.Random(0)
    home.create()
    with open_study(home, plan) as study:
        save_preview(plan, study.folder)
        for number in range(trials):
            setting = plan.space.draw(rng)
            bands = setting.params["reduce.n_bands"]
            oa = 0.95 * bands / (bands + 3) - 0.03 * rng.random()
            rising = [oa * (1 - math.exp(-epoch / 5)) for epoch in range(1, 31)]
            curves = dict.fromkeys(("oa", "aa", "kappa", "f1", "brier", "best"), rising)
            scores = dict.fromkeys(("oa", "aa", "kappa", "f1"), oa) | {"brier": 1 - oa}
            progress = Progress(30, 30, scores, {"n_bands": bands}, curves | {"loss": [1 - each for each in rising]})
            study.start(trial := Trial(number=number, group=0, block=0, params=setting.params))
            trial.state, trial.progress, trial.clock = rng.choice(["complete", "pruned"]), progress, number + 1.0
            study.end(trial)
    return study.folder
