"""The search that is recorded: three small networks on a scene of the suite, and the grid that stands for its space."""

import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.suite.tasks import Task
from hsitune.pipeline.pipeline import Params

DEVELOPMENT, HELD_BACK = ("indian_pines", "berlin_hymap"), "houston2018"
EPOCHS, TEST_PIXELS, RATES = 32, 1000, 6
BANDS, PATCHES, DROPOUTS = (6, 14, 22), (3, 5, 7), (0.15, 0.45)
# Each network's own range of rates, the parameter that sizes it, its two sizes, and what is fixed to keep it cheap.
NETWORKS: dict[str, tuple[tuple[float, float], str, tuple[int, int], Params]] = {
    "cnn": ((3e-4, 3e-2), "width", (16, 32), {"depth": 2}),
    "lstm": ((1e-3, 3e-2), "hidden", (16, 32), {}),
    "hsimamba": ((1e-5, 1e-3), "width", (32, 64), {"hidden": 32, "head_width": 128, "batch_size": 64}),
}
SPACE = {
    "reduce": {"mnf": {"n_bands": {"low": 3, "high": 25}}},
    "model": {
        name: {"lr": {"low": low, "high": high, "log": True}, "patch": list(PATCHES), key: list(sizes)}
        | fixed
        | {"dropout": {"low": 0.0, "high": 0.6}, "epochs": EPOCHS}
        for name, ((low, high), key, sizes, fixed) in NETWORKS.items()
    },
}


def _rate(name: str, place: int) -> float:
    """The middle of one of `RATES` equal parts of the range, so that a random draw meets each as often."""
    low, high = NETWORKS[name][0]
    return float(f"{low * (high / low) ** ((place + 0.5) / RATES):.3g}")


def grid() -> list[Params]:
    return [
        {"reduce": "mnf", "reduce.n_bands": bands, "model": name, "model.lr": _rate(name, rate), "model.patch": patch}
        | {
            f"model.{other}": value
            for other, value in (fixed | {key: size, "dropout": dropout, "epochs": EPOCHS}).items()
        }
        for name, (_, key, sizes, fixed) in NETWORKS.items()
        for rate, bands, patch, size, dropout in product(range(RATES), BANDS, PATCHES, sizes, DROPOUTS)
    ]


def _nearest(values: tuple[float, ...], value: float) -> int:
    return min(range(len(values)), key=lambda place: abs(values[place] - value))


def nearest(params: Params) -> int:
    """The place in the grid of the setting whose rate, band count and dropout are nearest."""
    (low, high), key, sizes, _ = NETWORKS[params["model"]]
    rate = min(RATES - 1, max(0, int(RATES * math.log(params["model.lr"] / low, high / low))))
    place = list(NETWORKS).index(params["model"]) * RATES + rate
    axes = {"reduce.n_bands": BANDS, "model.patch": PATCHES, f"model.{key}": sizes, "model.dropout": DROPOUTS}
    for name, values in axes.items():
        place = place * len(values) + _nearest(values, params[name])
    return place


def spec(file: Path, folder: Path) -> dict[str, Any]:
    """Writes the scene into `folder`. Two draws of points are given, half of them to validate on; others test."""
    first, second = Task(file, "points", 1), Task(file, "points", 2)
    test = np.minimum(first.scored, second.scored)
    test.flat[np.random.default_rng(0).permutation(np.flatnonzero(test))[TEST_PIXELS:]] = 0
    for name, array in {"cube": first.cube, "train": np.maximum(first.given, second.given), "test": test}.items():
        np.save(folder / f"{name}.npy", array)
    masks = {name: str(folder / f"{name}.npy") for name in ("train", "test")}
    split = {"protocol": "masks", "validation": 0.5, **masks}
    return {"name": "replay", "data": {"cube": str(folder / "cube.npy")}, "split": split, "space": SPACE}
