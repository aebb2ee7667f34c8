"""`hsitune predict` with `auto`'s model, against a script with scikit-learn's default forest on every core.

Both learn from 25 points a class of Indian Pines, and map that scene tiled to each size, with a little noise. Times are
wall seconds from each command's start, the best of a few. The forest's includes fitting it, which takes a blink.
The plain script gives it `n_jobs=-1`; the tuned one spreads chunks that fit the processor's cache over threads.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import cpu_count

from hsitune.spec.plan import make_plan

FOREST = """
import sys, numpy as np
from concurrent.futures import ThreadPoolExecutor
from sklearn.ensemble import RandomForestClassifier
small, labels, cube = np.load("small.npy"), np.load("labels.npy"), np.load("cube.npy", mmap_mode="r")
pixels, (jobs, threads, chunk) = cube.reshape(-1, cube.shape[2]), map(int, sys.argv[1:])
forest = RandomForestClassifier(n_jobs=jobs, random_state=0).fit(small[labels > 0], labels[labels > 0])
with ThreadPoolExecutor(threads) as pool:
    parts = pool.map(forest.predict, (pixels[start : start + chunk] for start in range(0, len(pixels), chunk)))
    np.save("map.npy", np.concatenate(list(parts)).reshape(cube.shape[:2]).astype(np.uint8))
"""
COMMANDS = {
    "hsitune": ["-m", "hsitune", "predict", "field", "cube.npy", "-o", "map.npy"],
    "plain forest": ["-c", FOREST, "-1", "1", "250000"],
    "tuned forest": ["-c", FOREST, "1", str(cpu_count()), "8000"],
}


def run(folder: Path, *words: str) -> tuple[float, float]:
    """Wall seconds, and the peak of memory in GB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert not status, words
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def write_tiled(path: Path, small: np.ndarray, side: int) -> None:
    rng, strip = np.random.default_rng(0), small[:, np.arange(side) % small.shape[1]]
    noise = rng.integers(0, 8, (7, *strip.shape[1:]), small.dtype)
    with path.open("wb") as file:
        header = {"descr": small.dtype.str, "fortran_order": False, "shape": (side, side, small.shape[2])}
        np.lib.format.write_array_header_1_0(file, header)
        for row in range(side):
            file.write(strip[row % len(strip)] + noise[row % len(noise)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--time", default="20s", help="of the search")
    options = parser.parse_args()
    scene = make_plan("auto").scene
    small, truth, rng = np.asarray(scene.cube, np.uint16), scene.labels.ids, np.random.default_rng(7)
    labels = np.zeros_like(truth)
    for id_ in np.unique(truth[truth > 0]):
        own = np.flatnonzero(truth == id_)
        labels.flat[rng.choice(own, min(25, len(own) // 2), replace=False)] = id_
    with TemporaryDirectory() as scratch:
        np.save((folder := Path(scratch)) / "small.npy", small)
        np.save(folder / "labels.npy", labels)
        run(folder, "-m", "hsitune", "init", "small.npy", "labels.npy", "--name", "field", "-o", "field.yaml")
        run(folder, "-m", "hsitune", "run", "field.yaml", f"--set=search.time={options.time}")
        for millions in options.millions:
            write_tiled(folder / "cube.npy", small, side := math.isqrt(int(millions * 1e6)))
            places = np.ix_(*(np.arange(side) % length for length in truth.shape))
            scored, took = np.where(labels > 0, 0, truth)[places], {}
            for name, words in COMMANDS.items():
                took[name], peak = min(run(folder, *words) for _ in range(3 if millions < 5 else 1))
                oa = (np.load(folder / "map.npy") == scored)[scored > 0].mean()
                cost = f"{took[name]:.2f} s ({took[name] / took['hsitune']:.2f}x), {peak:.2f} GB"
                print(f"{millions:g} million pixels, {name}: {cost}, OA {oa:.1%}", flush=True)


if __name__ == "__main__":
    main()
