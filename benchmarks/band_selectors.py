"""Each selector's accuracy on Indian Pines, and its time and memory there and on a scene ten times the size.

    python benchmarks/band_selectors.py accuracy [NAME ...]
    python benchmarks/band_selectors.py scaling [NAME ...]

Times are CPU seconds on one thread, after a first small fit has paid for imports and compilation. Networks have their
quick settings.
"""

import argparse
import time
import tracemalloc
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from hsitune.data.catalogue.loading import load_scene
from hsitune.data.image import Image, Pixels
from hsitune.data.splits.split import fraction_split
from hsitune.methods import registry
from hsitune.methods.classical.svm import SVM
from hsitune.methods.reducers.base import Reducer
from hsitune.training.context import Context

ROWS: list[tuple[str, dict[str, Any]]] = [
    *((name, {}) for name in ("none", "uniform", "random", "wilks", "bhattacharyya")),
    ("bhattacharyya", {"radius": 1}),
    *(("ocf", {"variant": variant}) for variant in ("trc_fdpc", "nc_mvpca", "nc_ie")),
    *((name, {}) for name in ("mvpca", "efdpc", "asps", "sopsrl", "grsc", "s4p")),
    *((name, {}) for name in ("bsnet_conv", "bsnet_fc", "darecnet_bs", "ssanet_bs")),
    *((name, {}) for name in ("lle", "isomap", "pca", "mnf", "fa", "ica", "svd", "lda")),
]
REPEATS = 5


def make(name: str, params: dict[str, Any]) -> Reducer:
    method: Any = registry.find("reduce", name)
    return method(**getattr(method, "quick", {}) | params | ({} if name == "none" else {"n_bands": 15}))


def timed(reducer: Reducer, image: Image, train: Pixels, seed: int = 0) -> tuple[Image, float]:
    """The reduced image, and the CPU seconds of fitting and reducing."""
    start = time.process_time()
    reducer.fit(image, train if reducer.supervised else None, Context(seed))
    return reducer.apply(image), time.process_time() - start


def warm_up(name: str, params: dict[str, Any], image: Image) -> None:
    small, labels = Image.of(image.values[:8, :8, :20]), np.arange(64).reshape(8, 8) % 16 + 1
    timed(make(name, params), small, Pixels.of(labels).indexed(np.unique(labels)))


def svm_oa(reduced: Image, ids: np.ndarray, seed: int) -> float:
    """The default SVM's test OA in percent, after training on 10% of each class."""
    classes, split = np.unique(ids[ids > 0]), fraction_split(ids, 0.1, 0.2, 1, seed)
    test = split.test.indexed(classes)
    next((svm := SVM()).fit(reduced, split.train.indexed(classes), len(classes), Context()))
    return 100 * np.mean(svm.predict(reduced, test.rows, test.columns).argmax(1) == test.labels)


def accuracy(name: str, params: dict[str, Any], image: Image, ids: np.ndarray) -> str:
    """15 bands, 10% of each class and the default SVM. Repeat n has split seed n and method seed n."""
    classes, scores, seconds = np.unique(ids[ids > 0]), [], []
    for seed in range(REPEATS):
        train = fraction_split(ids, 0.1, 0.2, 1, seed).train.indexed(classes)
        reduced, taken = timed(make(name, params), image, train, seed)
        scores.append(svm_oa(reduced, ids, seed))
        seconds.append(taken)
    return f"{np.mean(scores):.2f} ± {np.std(scores, ddof=1):.2f} | {np.mean(seconds):.2f}"


def scaling(name: str, params: dict[str, Any], image: Image, ids: np.ndarray) -> str:
    """The larger scene is ten noisy copies, with ten times the labels. Memory is NumPy's peak, without torch's."""
    figures = []
    for tiling in ((1, 1), (2, 5)):
        values, labels = np.tile(image.values, (*tiling, 1)), np.tile(ids, tiling)
        values += np.random.default_rng(0).standard_normal(values.shape, np.float32)
        train = fraction_split(labels, 0.1, 0.2, 1, 0).train.indexed(np.unique(ids[ids > 0]))
        tracemalloc.start()
        _, seconds = timed(make(name, params), Image.of(values), train)
        figures.append((seconds, tracemalloc.get_traced_memory()[1] / 2**20))
        tracemalloc.stop()
    (seconds, memory), (more_seconds, more_memory) = figures
    return f"{seconds:.2f} | {more_seconds:.2f} | {memory:.1f} | {more_memory:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["accuracy", "scaling"])
    parser.add_argument("names", nargs="*", help="Only these methods.")
    arguments = parser.parse_args()
    scene = load_scene("indian_pines")
    assert scene.labels is not None
    image, measure = Image.of(scene.cube[:, :]), accuracy if arguments.table == "accuracy" else scaling
    torch.set_num_threads(1)
    print("| method |", "OA (%) | s |" if measure is accuracy else "s | s at 10× | MiB | MiB at 10× |")
    for name, params in ROWS:
        if name in (arguments.names or [name]):
            warm_up(name, params, image)
            with threadpool_limits(1):
                figures = measure(name, params, image, scene.labels.ids)
            print("|", name, *(f"{key}={value}" for key, value in params.items()), f"| {figures} |", flush=True)


if __name__ == "__main__":
    main()
