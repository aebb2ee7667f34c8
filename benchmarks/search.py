"""Whole searches, from command to registered model, beside the stock stack. Run it on an idle machine.

    python -m benchmarks.search main [SEED ...]   the main search on split seeds 400 to 404, without the stock stack
    python -m benchmarks.search cheap             200 trials of PCA, then KNN
    python -m benchmarks.search to95 [SEED ...]   time to an AMamNet with 95% test OA on Indian Pines
    python -m benchmarks.search startup           --help, methods and check beside `import torch`

For to95 each side searches afresh with 2, 4, 8, ... trials until its validation-best scores 95% on test, and that last
run is timed. The test score only stops the clock; it chooses nothing. No filter comes before the network, so that
training is what is timed.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.stock_stack import AVERAGING, BATCH, EPOCHS, NETWORK, SMOOTHING, WARMUP, WEIGHT_DECAY
from hsitune.search.proposer import STARTUP, Sampler
from hsitune.spec.document import read_document
from hsitune.spec.plan import Plan, make_plan
from hsitune.study.trials import Trial

LIMIT = 900
HSITUNE = [sys.executable, "-m", "hsitune"]
Spec = dict[str, Any]


def timed(command: list[Any]) -> tuple[float, str]:
    """Seconds and output. At the limit the command is ended, and gives no output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0) as child:
        try:
            out, err = child.communicate(timeout=LIMIT)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return LIMIT, ""
    if child.returncode:
        sys.exit(err)
    return time.perf_counter() - start, out


def searched(spec: Spec) -> tuple[float, dict[str, Any]]:
    """The seconds and the result of `hsitune run` in a fresh workspace. The result is empty at the limit."""
    with TemporaryDirectory() as scratch:
        (path := Path(scratch) / "spec.yaml").write_text(json.dumps(spec))
        seconds, out = timed([*HSITUNE, "run", path, "--workspace", Path(scratch) / "runs", "--json"])
    return seconds, json.loads(out or "{}")


def ours(spec: Spec, trials: int) -> tuple[float, float]:
    seconds, result = searched(spec | {"search": {"trials": trials}})
    return seconds, result["test"]["oa"] if result else 0.0


def main(*seeds: str) -> None:
    print("| Split seed | OA (%) | Position alone (%) | Seconds |")
    rows = []
    for seed in seeds or map(str, range(400, 405)):
        seconds, result = searched(read_document("amamnet", [f"split.seed={seed}"]).tree)
        if not result:
            sys.exit(f"Seed {seed} took over {LIMIT} s.")
        rows.append((100 * result["test"]["oa"], 100 * result["split"]["position_only_oa"], seconds))
        print("| {} | {:.2f} | {:.1f} | {:.0f} |".format(seed, *rows[-1]), flush=True)
    print("| Mean | {:.2f} | {:.1f} | {:.0f} |".format(*np.mean(rows, 0)))


def first_settings(plan: Plan) -> list[dict[str, Any]]:
    """Those that hsitune tries before it learns. The stock side starts from them too, so that luck favours neither."""
    proposer, trials = Sampler(plan.space, "tpe", ["oa"], plan.spec.search.seed), list[Trial]()
    for number in range(STARTUP):
        trials.append(Trial(number=number, group=0, block=0, params=proposer.propose(trials, 0).params, started=0))
    return [{key.partition(".")[2]: value for key, value in trial.params.items()} for trial in trials]


def stock(kind: str, spec: Spec, trials: int) -> tuple[float, float]:
    plan = make_plan(spec)
    split = plan.splits[0]
    parts = {"fit": split.train[split.folds[0][0]], "held": split.validation, "test": split.test}
    arrays = {name: np.stack([pixels.rows, pixels.columns, pixels.labels - 1]) for name, pixels in parts.items()}
    with TemporaryDirectory() as scratch:
        np.savez(Path(scratch) / "split.npz", cube=np.array(plan.scene.cube, np.float32, order="C"), **arrays)
        (Path(scratch) / "first.json").write_text(json.dumps(first_settings(plan)))
        seconds, _ = timed([sys.executable, "-m", "benchmarks.stock_stack", kind, scratch, str(trials)])
        outcome = Path(scratch) / "stock.json"
        return seconds, json.loads(outcome.read_text())["oa"] if outcome.exists() else 0.0


def cheap() -> None:
    space = {"reduce": {"pca": {"n_bands": {"low": 5, "high": 60}}}, "model": {"knn": {"k": {"low": 1, "high": 15}}}}
    spec = read_document("amamnet").tree | {"space": space}
    (fast, fast_oa), (slow, slow_oa) = ours(spec, 200), stock("knn", spec, 200)
    print(f"hsitune {fast:.1f} s (OA {fast_oa:.2%}), stock {slow:.1f} s (OA {slow_oa:.2%}): {slow / fast:.1f}x")


def until_95(search: Callable[[int], tuple[float, float]]) -> tuple[float, str]:
    trials = 2
    while (outcome := search(trials))[1] < 0.95 and outcome[0] < LIMIT:
        trials *= 2
    seconds, oa = outcome
    return seconds, f"{seconds:.0f} s ({trials} trials, OA {oa:.2%})" if oa >= 0.95 else f"over {LIMIT} s"


def to95(*seeds: str) -> None:
    network = NETWORK | {"lr": {"low": 2e-3, "high": 1.2e-2, "log": True}, "depth": [1, 2], "scaling": "standard"}
    network |= {"epochs": EPOCHS, "batch_size": BATCH, "optimizer": "adamw", "weight_decay": WEIGHT_DECAY}
    network |= {"warmup": WARMUP, "augment": True, "label_smoothing": SMOOTHING, "averaging": AVERAGING}
    space = {"reduce": {"mnf": {"n_bands": {"low": 15, "high": 35}}}, "model": {"amamnet": network}}
    for seed in seeds or "1":
        spec = read_document("amamnet", [f"split.seed={seed}", "split.folds=1"]).tree | {"space": space}
        (fast, ours_text), (slow, stock_text) = until_95(partial(ours, spec)), until_95(partial(stock, "amamnet", spec))
        print(f"seed {seed}: hsitune {ours_text}, stock {stock_text}: {slow / fast:.1f}x", flush=True)


def startup() -> None:
    commands = {"import torch": [sys.executable, "-c", "import torch"]}
    commands |= {words: [*HSITUNE, *words.split()] for words in ("--help", "methods", "check amamnet", "check auto")}
    best = {name: min(timed(command)[0] for _ in range(3)) for name, command in commands.items()}
    for name, seconds in best.items():
        print(f"{name:14} {seconds:.2f} s  {seconds / best['import torch']:.2f}x")


if __name__ == "__main__":
    {"main": main, "cheap": cheap, "to95": to95, "startup": startup}[sys.argv[1]](*sys.argv[2:])
