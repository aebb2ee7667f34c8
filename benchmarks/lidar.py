"""The LiDAR models on real data: python -m benchmarks.lidar FOLDER [houston] [crop] [trento]

FOLDER holds houston2013/, hsi_dsm_crop/ and trento/, with the files that docs/lidar.md lists.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.io import loadmat

from hsitune.data.image import Pixels
from hsitune.data.splits.proximity import position_only_oa
from hsitune.data.splits.split import cut_folds, fields
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.pipeline.validation import Validation, refit
from hsitune.spec.plan import make_plan
from hsitune.training.context import Context

FOLDS = 3
MOST_TESTED = 3000
SVM = {"C": [10, 1000], "gamma": [0.1, 1]}


def compare(data: dict[str, Any], split: dict[str, Any], models: Any, **search: Any) -> tuple[int, dict[str, float]]:
    """How many pixels were tested, and each row's accuracy: a grid search as `hsitune run` does it, without Ray."""
    search |= {"compare": ["model", "sources"], "sampler": "grid"}
    plan = make_plan({"name": "lidar", "data": data, "split": split, "space": {"model": models}, "search": search})
    (training,), (cut,), cache = plan.training_sets(plan.splits), plan.splits, Cache()
    test = cut.test[np.sort(np.random.default_rng(0).permutation(len(cut.test))[:MOST_TESTED])]
    truth = np.zeros(plan.scene.size, int)
    truth[test.rows, test.columns] = test.labels
    print(f"{len(cut.train):,} training and {len(test):,} test pixels; LiDAR channels: {plan.survey.sensor.lidar}")

    models = {}
    for group in plan.groups:
        trials = [
            (setting.params, list(Validation(setting.params, training, "oa", Context(), cache))[-1])
            for setting in group.space.grid()
        ]
        params, progress = max(trials, key=lambda trial: trial[1].scores["oa"])
        members = [refit(params, progress.epoch, training, Context(), cache)]
        row = " | ".join(group.label[key] for key in search["compare"])
        models[row] = Model(plan.survey.sensor, tuple(training.classes), members)
    right = dict.fromkeys(models, 0)
    for tile in max(models.values(), key=lambda model: model.window).tiles(plan.scene, truth > 0):
        for row, model in models.items():
            right[row] += np.sum(model.ids(model.classify(tile)) == truth[tile.rows, tile.columns][tile.wanted])
    scores = {row: 100 * count / len(test) for row, count in right.items()}
    return len(test), scores | {"position alone | ": 100 * position_only_oa(cut.train, test)}


def saved(path: Path, array: np.ndarray) -> str:
    np.save(path, array)
    return str(path)


def print_rows(*folds: tuple[int, dict[str, float]]) -> None:
    """The accuracy over every fold's pixels, then each fold's."""
    sizes, tables = zip(*folds, strict=True)
    for row in tables[0]:
        scores = [table[row] for table in tables]
        print(f"| {row} | {np.average(scores, weights=sizes):.1f} | {', '.join(f'{score:.1f}' for score in scores)} |")


def houston(folder: Path, scratch: Path) -> None:
    """The official training pixels, put back in a cube of no-data. Each group of them is tested in one fold."""
    ids = loadmat(folder / "houston2013/houston_gt.mat")["houston_gt_tr"]
    pixels, data = Pixels.of(ids), {}
    if not np.array_equal(loadmat(folder / "houston2013/TrLabel.mat")["TrLabel"].ravel(), pixels.labels):
        raise ValueError("The spectra are not in the order of the mask's pixels.")
    for role, key in (("cube", "HSI_TrSet"), ("lidar", "LiDAR_TrSet")):
        table = loadmat(folder / f"houston2013/{key}.mat")[key]
        raster = np.full((*ids.shape, table.shape[1]), np.nan, np.float32)
        raster[pixels.rows, pixels.columns] = table
        data[role] = saved(scratch / f"{role}.npy", raster)

    groups = fields(ids)[pixels.rows, pixels.columns]
    models = {"svm": SVM | {"sources": ["all", "hsi"]}, "endnet": {"epochs": 50, "sources": ["all", "hsi"]}}
    results = []
    for parts in cut_folds(pixels.labels, groups, 1 / FOLDS, FOLDS, np.random.default_rng(0)):
        if shared := np.intersect1d(*(groups[part] for part in parts)).size:
            raise ValueError(f"{shared} groups lie on both sides of a fold.")
        split = {"protocol": "masks"}
        for role, part in zip(("train", "test"), parts, strict=True):
            mask = np.zeros_like(ids)
            mask[pixels.rows[part], pixels.columns[part]] = pixels.labels[part]
            split[role] = saved(scratch / f"{role}.npy", mask)
        results.append(compare(data, split, models))
    print(f"{len(np.unique(groups))} groups")
    print_rows(*results)


def crop(folder: Path, scratch: Path) -> None:
    """All seven networks on short schedules, the two largest narrowed, under a spatial split."""
    dsm = folder / "hsi_dsm_crop/DATA_DSM.mat"
    data = {"cube": f"{dsm.with_name('DATA_pca_5.mat')}:HSI_pca", "labels": f"{dsm}:GT_300", "lidar": f"{dsm}:DSM_300"}
    short = {"epochs": 15, "lr": 1e-3}
    models = dict.fromkeys(("hslinet", "endnet", "mdl_middle", "mdl_cross", "s2enet"), short)
    models |= {"two_branch": short | {"width": 0.125}, "fusatnet": short | {"width": 0.0625}}
    print_rows(compare(data, {"protocol": "spatial"}, models | {"svm": {"sources": ["all", "hsi"]}}, label_shares=0.02))


def trento(folder: Path, scratch: Path) -> None:
    """The two LiDAR channels alone, on the fixed split. A cube of noise, which no model reads, supplies the grid."""
    noise = np.random.default_rng(0).random((166, 600, 3), np.float32)
    data = {"cube": saved(scratch / "noise.npy", noise), "lidar": str(folder / "trento/Italy_lidar.mat")}
    split = {
        "protocol": "masks",
        "train": str(folder / "trento/TRLabel.mat"),
        "test": str(folder / "trento/TSLabel.mat"),
    }
    models = {"svm": SVM | {"sources": "lidar"}, "mdl_middle": {"sources": "lidar", "epochs": 15}}
    print_rows(compare(data, split, models))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    parts = {part.__name__: part for part in (houston, crop, trento)}
    with TemporaryDirectory() as scratch:
        for name in sys.argv[2:] or parts:
            print(f"\n{name}")
            parts[name](Path(sys.argv[1]).resolve(), Path(scratch))


if __name__ == "__main__":
    main()
