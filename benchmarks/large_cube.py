"""Search and map a generated cube and one a tenth of its size; report time and the largest process's private memory.

    python benchmarks/large_cube.py [--gigabytes 4] [--folder DIR] [--auto]

The cubes are 200-band int16 ENVI files, a quarter of them labelled. They are deleted afterwards.
"""

import argparse
import json
import math
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

BANDS, CLASSES, FIELD = 200, 8, 40
SPEC = """\
name: large
data: {cube: cube.hdr, labels: labels.npy}
split: {protocol: spatial}
space:
  reduce: {pca: {n_bands: 12}}
  filter: {gaussian: {sigma: [1, 2]}}
  model: {logistic: {C: [0.1, 1]}}
search: {trials: 4}
"""
AUTO = ("--set", "space=auto", "--set", "search={time: 1m}", "--set", "split.protocol=nested")


def generate(folder: Path, gigabytes: float) -> np.ndarray:
    """Write the cube and its labels, and return every pixel's class."""
    side = math.isqrt(round(gigabytes * 1e9 / (2 * BANDS)))
    rng = np.random.default_rng(0)
    field = np.arange(side) // FIELD
    classes = rng.integers(CLASSES, size=(field[-1] + 1,) * 2, dtype=np.uint8)[np.ix_(field, field)]
    spectra = (3000 + 40 * rng.normal(size=(BANDS, CLASSES))).astype(np.int16)
    with (folder / "cube.bil").open("wb") as file:
        for row in classes:
            file.write(spectra.take(row, axis=1) + rng.integers(-512, 512, (BANDS, side), np.int16))
    header = {"samples": side, "lines": side, "bands": BANDS, "data type": 2, "interleave": "bil", "byte order": 0}
    (folder / "cube.hdr").write_text("ENVI\n" + "".join(f"{key} = {value}\n" for key, value in header.items()))
    np.save(folder / "labels.npy", (classes + 1) * ((field[:, None] | field) % 2 == 0))
    return classes + 1


def measure(folder: Path, *words: str) -> tuple[Any, str]:
    """A command's JSON, and a line on its cost. Memory is sampled five times a second, in every descendant."""
    start, peak, cpu = time.perf_counter(), 0, {}
    command = [sys.executable, "-m", "hsitune", *words, "--workspace", "runs", "--json"]
    with (folder / "out.json").open("w") as out, psutil.Popen(command, cwd=folder, stdout=out) as root:
        while root.poll() is None:
            with suppress(psutil.Error):
                for process in [root, *root.children(recursive=True)]:
                    peak = max(peak, process.memory_full_info().uss)
                    cpu[process.pid] = sum(process.cpu_times()[:2])
            time.sleep(0.2)
    if root.returncode:
        sys.exit(f"hsitune {words[0]} failed")
    cost = f"{time.perf_counter() - start:.0f} s, {sum(cpu.values()):.0f} CPU seconds, {peak / 1e9:.2f} GB"
    return json.loads((folder / "out.json").read_text()), cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--folder", type=Path, help="where to put the cubes; by default the temporary folder")
    parser.add_argument("--auto", action="store_true", help="search with `space: auto` for a minute")
    options = parser.parse_args()
    for gigabytes in (options.gigabytes / 10, options.gigabytes):
        with TemporaryDirectory(dir=options.folder) as name:
            folder = Path(name)
            truth = generate(folder, gigabytes)
            (folder / "spec.yaml").write_text(SPEC)
            result, searching = measure(folder, "run", "spec.yaml", *AUTO * options.auto)
            _, mapping = measure(folder, "predict", "large", "cube.hdr", "-o", "map.npy")
            right = np.mean(np.load(folder / "map.npy") == truth)
        print(f"{gigabytes:g} GB, {truth.size:,} pixels")
        print(
            f"  run:     {searching}; {result['split']['train']:,} training pixels, test OA {result['test']['oa']:.1%}"
        )
        print(f"  predict: {mapping}; {right:.1%} of the map is right", flush=True)


if __name__ == "__main__":
    main()
