"""What `space: auto` scores on the papers' splits of Indian Pines: python -m benchmarks.auto PART FOLDER

masks      on a pair of masks (--train, --test)
per_class  with 50 labels a class, on five splits

Each search is one `hsitune run`, timed from the command to its end. FOLDER keeps them all, and none is run twice.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.study.result import Result

PINES = {"scene": "indian_pines"}
PER_CLASS = {"protocol": "per_class", "train": 50, "small_class": 15}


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("masks", "per_class"))
    parser.add_argument("folder", type=Path)
    for name in ("train", "test"):
        parser.add_argument(f"--{name}", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--seconds", type=float, default=180, help="of each search")
    parser.add_argument("--splits", type=int, default=5, help="for per_class")
    parser.add_argument("--seed", type=int, default=0, help="of the first split")
    options = parser.parse_args()
    part, folder = options.part, options.folder.resolve()
    budget, seeds = {"time": options.seconds}, range(options.seed, options.seed + options.splits)
    folder.mkdir(parents=True, exist_ok=True)
    if part == "masks" and not (options.train and options.test):
        parser.error("masks needs --train and --test")

    print("| Search | Trials | Members | Validation OA | Test OA | Test AA | Position alone | Search, s | In all, s |")
    print("|---" * 9 + "|")
    if part == "masks":
        split = {"protocol": "masks", "train": options.train, "test": options.test}
        measure(folder, "masks", PINES, split, "auto", budget)
    else:
        series(folder, "auto", seeds, PINES, PER_CLASS, "auto", budget)


if __name__ == "__main__":
    main()
