"""What each of `auto`'s moves gave the searches that `run` left, by their nested scores. No scored label plays a part.

A move's trials are taken away after the fact. So the others get none of its time, and keep what it led them to.
"""

from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.suite.tables import print_row
from hsitune.methods.base import STAGES
from hsitune.pipeline.pipeline import stage_params
from hsitune.search.finalists import Jury, decode_predictions, nested_probabilities
from hsitune.search.journal import read_trials
from hsitune.spec.plan import make_plan
from hsitune.study.trials import Trial
from hsitune.training.metrics import validation_scores
from hsitune.workspace import Workspace

MOVES = ("crossing", "the sampler", "newcomers")
WITHOUT = {"nothing": (), **{move: (move,) for move in MOVES}, "all three": MOVES}


def moves_of(trials: list[Trial]) -> list[str]:
    """Told from the settings: a newcomer has a new method, and a cross has nothing new in any stage."""
    methods, stages, moves = set(), set(), []
    for trial in trials:
        own = {(trial.params[stage], stage, repr(stage_params(trial.params, stage))) for stage in STAGES}
        new = {each[:2] for each in own} - methods
        moves.append("start" if trial.blind is None else MOVES[2] if new else MOVES[0] if own <= stages else MOVES[1])
        methods |= new
        stages |= own
    return moves


def outcomes(folder: Path) -> list[tuple[float, float, float, int]]:
    plan, study = make_plan(folder / "field.yaml"), Workspace(folder / "hsitune-runs").study_folders()[-1]
    trials, classes, rows = read_trials(study), len(np.unique(plan.splits[0].train.labels)), []
    found = cache(lambda number: decode_predictions((study / f"store/predictions-{number}").read_bytes(), classes))
    for gone in WITHOUT.values():
        kept = [trial for trial, move in zip(trials, moves_of(trials), strict=True) if move not in gone]
        jury = Jury(plan, plan.groups[0], kept, lambda trial: found(trial.number))
        scores = validation_scores(jury.evidence.truth, nested_probabilities([jury]))
        rows.append((100 * scores["oa"], 100 * scores["f1"], scores["brier"], len(kept)))
    return rows


def print_moves(folders: list[Path]) -> None:
    print_row("Without", "Nested OA", "Nested F1", "Brier score", "Trials")
    for name, (oa, f1, brier, trials) in zip(WITHOUT, np.mean(list(map(outcomes, folders)), 0), strict=True):
        print_row(name, oa, f1, f"{brier:.4f}", round(trials))
