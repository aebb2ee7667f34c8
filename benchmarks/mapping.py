"""The accuracy and mapping speed of `fcn` against AMamNet's, on a suite: `python -m benchmarks.mapping FOLDER`.

Both train on a scene's points with one reducer, window and recipe. The FCN maps the whole scene. AMamNet, whose time
goes with the count of patches, maps only the pixels that are scored. Both times include the reducer's share.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import torch

from benchmarks.suite.tasks import Task, tasks
from benchmarks.timing import seconds
from hsitune.data.image import Image, Pixels
from hsitune.kernels.memory import keep_freed_memory
from hsitune.methods.networks.amamnet import AMamNet
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.fcn import FCN
from hsitune.methods.reducers.mnf import MNF
from hsitune.training.context import Context

BANDS, PATCHES_SEEN, SCORED, TIMED = 20, 9600, 2000, 512
# That of `classifiers_laptop`.
RECIPE = {"scaling": "standard", "patch": 9, "batch_size": 32, "lr": 3e-3, "weight_decay": 1e-4, "schedule": "cosine"}
RECIPE |= {"warmup": 0.1, "augment": True, "label_smoothing": 0.1}


def measure(task: Task, method: type[Network]) -> tuple[float, float]:
    """The OA in percent, on a fixed sample of the scored pixels, and the seconds that a pixel of the map takes."""
    cube, given, scored = task.cube, Pixels.of(task.given), Pixels.of(task.scored)
    scored = scored[np.random.default_rng(0).permutation(len(scored))[:SCORED]]
    image, classes = Image(np.nan_to_num(cube), np.isfinite(cube[..., 0])), np.unique(given.labels)
    reducer, model = MNF(n_bands=BANDS), method(**RECIPE, epochs=math.ceil(PATCHES_SEEN / len(given)))
    reducer.fit(image, None, Context())
    list(model.fit(reduced := reducer.apply(image), given.indexed(classes), len(classes), Context()))
    found = classes[model.predict(reduced, scored.rows, scored.columns).argmax(1)]
    rows, columns = image.sample(None if method is FCN else TIMED)
    reducing, mapping = seconds(lambda: reducer.apply(image), lambda: model.predict(reduced, rows, columns), repeats=2)
    return 100 * np.mean(found == scored.labels), reducing / image.valid.sum() + mapping / len(rows)


def row(name: str, results: np.ndarray) -> str:
    (slow_oa, slow), (fast_oa, fast) = results
    return f"| {name} | {slow_oa:.1f} | {fast_oa:.1f} | {1 / slow:,.0f} | {1 / fast:,.0f} | {slow / fast:.0f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draw", type=int, default=0)
    options = parser.parse_args()
    if not (chosen := tasks(options.folder, [options.draw], ("points",))):
        print(f"Skipped: {options.folder} holds no scene of a suite with that draw (see docs/suite.md).")
        return
    keep_freed_memory()  # as the `hsitune` command does
    torch.set_num_threads(1)
    print("| Scene | AMamNet, OA | FCN, OA | AMamNet, pixels/s | FCN, pixels/s | Gain |\n" + "|---" * 6 + "|")
    results = []
    for task in chosen:
        results.append(np.array([measure(task, method) for method in (AMamNet, FCN)]))
        print(row(f"`{task.scene}`", results[-1]), flush=True)
    print(row("Mean", np.mean(results, 0)))


if __name__ == "__main__":
    main()
