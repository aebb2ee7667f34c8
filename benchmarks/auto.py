"""What `space: auto` scores: python -m benchmarks.auto PART FOLDER

masks      Indian Pines on a pair of masks (--train, --test)
per_class  Indian Pines with 50 labels a class, on five splits
spatial    the default split against a tuned pixel SVM, on three splits of Indian Pines and of --cube with --labels
rivals     random search, and the defaults alone, on the first three splits of per_class
cheap      random search without networks or learned selectors, on the same splits
plot       test OA against time for whichever of those last searches have run, as FOLDER/auto.png

Each search is one `hsitune run`, timed from the command to its end. FOLDER keeps them all, and none is run twice.
"""

import argparse
import json
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.methods import registry
from hsitune.methods.base import STAGES, Method
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.pipeline.validation import refit
from hsitune.report.result import Result
from hsitune.search.finalists import Jury, decode_predictions
from hsitune.search.study import read_trials
from hsitune.spec.auto_space import PIXEL_DOMAINS
from hsitune.spec.plan import make_plan
from hsitune.training.context import Context
from hsitune.workspace import Workspace

PINES = {"scene": "indian_pines"}
PER_CLASS = {"protocol": "per_class", "train": 50, "small_class": 15}
FOLDED = PER_CLASS | {"folds": "auto"}  # as with `space: auto`
MOMENTS = (1 / 90, 1 / 45, 1 / 22.5, 1 / 12, 1 / 6, 1 / 3, 2 / 3)  # shares of the budget
CURVES = {
    "auto": "auto",
    "random": "random search, same space",
    "cheap": "random search, cheap methods only",
    "defaults": "defaults alone",
}


def measure(folder: Path, name: str, data: Any, split: Any, space: Any, search: Any) -> Result:
    spec, stored = folder / f"{name}.yaml", folder / f"{name}.json"
    if not stored.exists():
        spec.write_text(json.dumps({"name": name, "data": data, "split": split, "space": space, "search": search}))
        command = [sys.executable, "-m", "hsitune", "run", str(spec), "--workspace", str(folder / name), "--json"]
        start = time.monotonic()
        with (folder / f"{name}.log").open("w") as log:
            printed = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, check=True).stdout
        stored.write_text(json.dumps({"seconds": time.monotonic() - start, "result": json.loads(printed)}))
    saved = json.loads(stored.read_text())
    result = Result.model_validate(saved["result"])
    scores = result.best.validation["oa"], result.test.oa, result.test.aa, result.split.position_only_oa
    cells = [name, sum(dict(result.trials).values()), len(result.best.members), *(f"{one:.2%}" for one in scores)]
    print("|", " | ".join(map(str, cells)), f"| {result.search_seconds:.0f} | {saved['seconds']:.0f} |", flush=True)
    return result


def series(folder: Path, name: str, seeds: range, data: Any, split: Any, space: Any, search: Any) -> None:
    results = [measure(folder, f"{name}-{seed}", data, split | {"seed": seed}, space, search) for seed in seeds]
    oa, aa, position = np.mean([(one.test.oa, one.test.aa, one.split.position_only_oa) for one in results], 0)
    print(f"| **{name}, mean** | | | | **{oa:.2%}** | {aa:.2%} | {position:.2%} | | |", flush=True)


def defaults_space() -> dict[str, list[str]]:
    """Every pipeline of default settings that is quick enough to take part: no network finishes its own schedule."""
    models = [method.name for method in registry.methods("model") if not method.uses_gpu]
    return {"reduce": ["none", "pca", "mnf"], "filter": registry.names("filter"), "model": models}


def cheap_space() -> dict[str, dict[str, Any]]:
    def searched(method: type[Method]) -> dict[str, Any]:
        extra = PIXEL_DOMAINS if method.stage == "model" else {}
        return {"auto": True} | {key: list(domain.extremes) for key, domain in extra.items()}

    return {stage: {one.name: searched(one) for one in registry.methods(stage) if not one.uses_gpu} for stage in STAGES}


def replay(folder: Path, name: str, times: np.ndarray) -> list[float]:
    """The test OA of what validation would have chosen, had the search ended at each time, and at its real end."""
    plan = make_plan(folder / f"{name}.yaml")
    study = Workspace(folder / name).study_folder(name, plan.identity)
    trials, (data,), test, stages = read_trials(study), plan.training_sets(plan.splits), plan.splits[0].test, Cache()

    def predictions(trial: Any) -> np.ndarray:
        return decode_predictions((study / "store" / f"predictions-{trial.number}").read_bytes(), len(data.classes))

    @cache
    def tested(number: int) -> np.ndarray:
        member = refit(trials[number].params, trials[number].progress.epoch, data, Context(), stages)
        model = Model(plan.survey.sensor, tuple(data.classes), [member])
        return model.predict_proba(plan.scene)[test.rows, test.columns]

    def score(moment: float) -> float:
        ended = [trial for trial in trials if trial.clock <= moment and trial.state == "complete"]
        if not (finalist := Jury(plan, plan.groups[0], ended, predictions).finalist()):
            return np.nan
        return float((data.classes[sum(map(tested, finalist.members)).argmax(1)] == test.labels).mean())

    return [*map(score, times[:-1]), json.loads((folder / f"{name}.json").read_text())["result"]["test"]["oa"]]


def plot(folder: Path, seeds: range, seconds: float) -> None:
    from matplotlib.figure import Figure

    times, figure = np.array([*MOMENTS, 1]) * seconds, Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    print("| Search |", " | ".join(f"{moment:.3g} s" for moment in times), "|\n|---" + "|---" * len(times) + "|")
    for colour, (name, label) in enumerate(CURVES.items()):
        if not all((folder / f"{name}-{seed}.json").exists() for seed in seeds):
            continue
        scores = 100 * np.array([replay(folder, f"{name}-{seed}", times) for seed in seeds])
        axes.plot(times, scores.mean(0), "o-", color=f"C{colour}", label=label)
        axes.plot(times, scores.T, ".", color=f"C{colour}", alpha=0.35)
        print(f"| {label} |", " | ".join(f"{mean:.2f}" for mean in scores.mean(0)).replace("nan", "–"), "|")
    title = f"Indian Pines, 50 labels a class: {len(seeds)} splits and their mean"
    axes.set(xscale="log", xlabel="seconds of searching", ylabel="test OA (%)", title=title)
    axes.set_yscale(
        "function", functions=(lambda oa: -np.log(100.5 - np.minimum(oa, 100.4)), lambda y: 100.5 - np.exp(-y))
    )
    axes.set_yticks([tick for tick in (0, 50, 80, 90, 95, 97, 98, 99, 99.5) if tick >= axes.get_ylim()[0]])
    axes.set_xticks(times, [f"{moment:.3g}" for moment in times])
    axes.set_ylim(top=100)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="lower center", fontsize="small")
    figure.savefig(folder / "auto.png", dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("masks", "per_class", "spatial", "rivals", "cheap", "plot"))
    parser.add_argument("folder", type=Path)
    for name in ("train", "test", "cube", "labels"):
        parser.add_argument(f"--{name}", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--seconds", type=float, help="of each search: 180, or 60 for spatial")
    parser.add_argument("--splits", type=int, help="3, or 5 for per_class")
    parser.add_argument("--seed", type=int, default=0, help="of the first split")
    options = parser.parse_args()
    part, folder = options.part, options.folder.resolve()
    budget = {"time": options.seconds or (60 if part == "spatial" else 180)}
    seeds = range(options.seed, options.seed + (options.splits or (5 if part == "per_class" else 3)))
    folder.mkdir(parents=True, exist_ok=True)
    if part == "plot":
        plot(folder, seeds, budget["time"])
        return
    if part == "masks" and not (options.train and options.test):
        parser.error("masks needs --train and --test")

    print("| Search | Trials | Members | Validation OA | Test OA | Test AA | Position alone | Search, s | In all, s |")
    print("|---" * 9 + "|")
    if part == "masks":
        split = {"protocol": "masks", "train": options.train, "test": options.test}
        measure(folder, "masks", PINES, split, "auto", budget)
    elif part == "per_class":
        series(folder, "auto", seeds, PINES, PER_CLASS, "auto", budget)
    elif part == "rivals":
        series(folder, "random", seeds, PINES, PER_CLASS, "auto", budget | {"sampler": "random"})
        series(folder, "defaults", seeds, PINES, FOLDED, defaults_space(), budget | {"sampler": "random"})
    elif part == "cheap":
        series(folder, "cheap", seeds, PINES, FOLDED, cheap_space(), budget | {"sampler": "random", "ensemble": "auto"})
    else:
        own = {"own": {"cube": options.cube, "labels": options.labels}} if options.cube else {}
        for name, data in ({"pines": PINES} | own).items():
            series(folder, f"spatial-{name}-auto", seeds, data, {}, "auto", budget)
            svm = {"model": {"svm": "auto"}}
            series(folder, f"spatial-{name}-svm", seeds, data, {"folds": "auto"}, svm, budget | {"trials": 60})


if __name__ == "__main__":
    main()
