"""How many epochs hsitune needs for each rival's final score."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.replay.problem import DEVELOPMENT, grid
from benchmarks.replay.rivals import RIVALS, TRIALS, Rival
from benchmarks.replay.simulation import Curves, Outcome, ours, theirs, with_search
from hsitune.pipeline.pipeline import Pipeline
from hsitune.spec.plan import Plan

BUDGETS = (18, 54, 108, 216)  # trials; each is a search of its own, run to its end
STARTS = 3  # from each development scene
OURS, STARTED = "hsitune", "hsitune, start_from other scenes"

Runs = dict[str, np.ndarray]  # by searcher: budgets × seeds × `Outcome`


def started_from_others(plan: Plan, scene: str) -> Plan:
    """As `search.start_from` would have it: the settings that validation liked best on the development scenes."""
    others = (Curves(other).columns["best"][:, -1] for other in DEVELOPMENT if other != scene)
    starts = [
        Pipeline.of(grid()[place]).params for best in others for place in np.argsort(-best, kind="stable")[:STARTS]
    ]
    return replace(plan, past=replace(plan.past, starts=starts))


def compare(plan: Plan, scene: str, slots: int, seeds: int) -> Runs:
    """Optuna takes most of the time, so the rivals get half the seeds."""
    curves, runs = Curves(scene), {}
    for name, own, budgets in ((OURS, plan, BUDGETS), (STARTED, started_from_others(plan, scene), BUDGETS[:3])):
        runs[name] = [
            [ours(with_search(own, trials=trials, seed=seed), curves, slots) for seed in range(seeds)]
            for trials in budgets
        ]
    for name in RIVALS:
        runs[name] = [[theirs(Rival(name, plan.space, seed), curves, slots, TRIALS) for seed in range(seeds // 2)]]
    return {name: np.array(outcomes) for name, outcomes in runs.items()}


def epochs_to_reach(means: Outcome, scores: np.ndarray, target: float) -> float:
    """Between budgets the score is taken to be linear in the logarithm of the epochs."""
    if not len(reached := np.flatnonzero(scores >= target)):
        return np.inf
    pair = slice(max(0, reached[0] - 1), reached[0] + 1)
    return float(np.exp(np.interp(target, scores[pair], np.log(means.epochs[pair]))))


def summarised(runs: np.ndarray) -> tuple[Outcome, Outcome]:
    """Means and their standard errors, by budget."""
    return Outcome(*runs.mean(1).T), Outcome(*runs.std(1, ddof=1).T / runs.shape[1] ** 0.5)


def print_table(runs: Runs) -> None:
    for name, found in runs.items():
        mean, error = summarised(found)
        for at in range(len(found)):
            line = f"{name:33} {mean.epochs[at]:5.0f} epochs in {mean.seconds[at]:5.1f} s"
            for score in ("validation", "test"):
                line += f"  {score} {100 * getattr(mean, score)[at]:.2f} ± {100 * getattr(error, score)[at]:.2f}"
                for own in (OURS, STARTED) if name in RIVALS else ():
                    curve = summarised(runs[own])[0]
                    needed = epochs_to_reach(curve, getattr(curve, score), getattr(mean, score)[at])
                    line += f" ({needed / mean.epochs[at]:.2f})"
            print(line, flush=True)


def plot(by_slots: dict[int, Runs], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((3.4 * len(by_slots) + 0.4, 6), layout="constrained")
    panels = figure.subplots(2, len(by_slots), sharex=True, sharey="row", squeeze=False)
    for column, (slots, runs) in zip(panels.T, by_slots.items(), strict=True):
        column[0].set_title(f"{slots:,} workers")
        column[1].set(xlabel="epochs trained in all", xscale="log")
        column[1].set_xticks(ticks := [200, 400, 800, 1600, 3200], map(str, ticks))
        column[1].minorticks_off()
        for axes, score in zip(column, ("test", "validation"), strict=True):
            axes.set_ylabel(f"{score} OA, %")
            for (name, found), marker in zip(runs.items(), "oosD^", strict=True):
                mean, error = summarised(found)
                scores, errors = 100 * getattr(mean, score), 100 * getattr(error, score)
                style = "" if name in RIVALS else "-" if name == OURS else ":"
                line = axes.errorbar(mean.epochs, scores, errors, fmt=marker + style, markersize=4, label=name)[0]
                if name in RIVALS:
                    axes.axhline(scores[0], color=line.get_color(), linewidth=0.6, alpha=0.6)
            axes.label_outer()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(file, dpi=90)
