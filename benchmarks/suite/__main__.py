"""hsitune on a folder of real scenes with fixed tasks. docs/suite.md has the commands and their results."""

import argparse
import json
import warnings
from pathlib import Path

from benchmarks.suite.ablate import ablate
from benchmarks.suite.commands import rival, search
from benchmarks.suite.learn import learn
from benchmarks.suite.moves import print_moves
from benchmarks.suite.noise import write_noise
from benchmarks.suite.pool import Cached, cache_tasks
from benchmarks.suite.tables import RIVALS, print_honesty, print_scores
from benchmarks.suite.tasks import KINDS, Task, tasks


def run(chosen: list[Task], contenders: list[str], suite: Path, out: Path) -> None:
    """Results are kept, so a second call goes on from the first."""
    file = out / "results.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    for name in contenders:
        own = results.setdefault(name, {})
        for task in (task for task in chosen if task.name not in own):
            own[task.name] = rival(task, name) if name in RIVALS else search(task, out / task.name, name)
            print(name, task.name, json.dumps(own[task.name]), flush=True)
            file.write_text(json.dumps(results))
    if set(RIVALS) & set(contenders):
        print_scores(results, suite, [task.name for task in chosen])
    for name in (name for name in contenders if name not in RIVALS):
        print_honesty({task.name: results[name][task.name] for task in chosen})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["run", "noise", "learn", "ablate", "moves"])
    parser.add_argument("suite", type=Path, help="the folder of scenes; `noise` writes its own there")
    parser.add_argument("out", type=Path)
    parser.add_argument("--draws", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--contenders", nargs="+", default=[*RIVALS, "1m"], help="forest, svm, starters, or a time")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # of classes smaller than the SVM's folds, and of maps with no grid
    options.out.mkdir(parents=True, exist_ok=True)
    if options.action == "noise":
        write_noise(options.suite, options.draws)
    chosen = tasks(options.suite, options.draws, options.kinds)
    if options.action in ("run", "noise"):
        return run(chosen, options.contenders, options.suite, options.out)
    if options.action == "moves":
        return print_moves([options.out / task.name for task in chosen])
    cache_tasks(chosen, options.out)
    (learn if options.action == "learn" else ablate)([Cached(task, options.out) for task in chosen])


main()
