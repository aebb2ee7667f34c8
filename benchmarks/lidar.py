"""The LiDAR models on real data: python -m benchmarks.lidar FOLDER [houston] [crop] [trento]

FOLDER holds houston2013/, hsi_dsm_crop/ and trento/, with the files that docs/lidar.md lists.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.io import loadmat

import hsitune
from hsitune.data.image import Pixels
from hsitune.data.splits import cut_folds, fields
from hsitune.report.result import Result
from hsitune.search.cluster import connected

FOLDS = 3
SVM = {"C": [10, 1000], "gamma": [0.1, 1]}


def compare(name: str, scratch: Path, data: dict[str, Any], split: dict[str, Any], models: Any, **more: Any) -> Result:
    search = {"compare": ["model", "sources"], "sampler": "grid", "trials": 4, **more}
    spec = {"name": name, "data": data, "split": split, "space": {"model": models}, "search": search}
    result = hsitune.run(spec, scratch / "runs", quiet=True)
    if result.trials.failed:
        raise RuntimeError(next(trial.reason for trial in result.history if trial.state == "failed"))
    return result


def saved(path: Path, array: np.ndarray) -> str:
    np.save(path, array)
    return str(path)


def print_rows(result: Result) -> None:
    split = result.split
    print(
        f"{split.train:,} training and {split.test:,} test pixels; position alone scores {split.position_only_oa:.1%}"
    )
    for row in result.comparison:
        print(f"| {row.label['model']} | {row.label['sources']} | {100 * row.test.oa:.1f} |", flush=True)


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
    models = {"svm": SVM | {"sources": ["all", "hsi"]}, "endnet": {"sources": ["all", "hsi"]}}
    results = []
    for parts in cut_folds(pixels.labels, groups, 1 / FOLDS, FOLDS, np.random.default_rng(0)):
        if shared := np.intersect1d(*(groups[part] for part in parts)).size:
            raise ValueError(f"{shared} groups lie on both sides of a fold.")
        split = {"protocol": "masks"}
        for role, part in zip(("train", "test"), parts, strict=True):
            mask = np.zeros_like(ids)
            mask[pixels.rows[part], pixels.columns[part]] = pixels.labels[part]
            split[role] = saved(scratch / f"{role}.npy", mask)
        results.append(compare("houston", scratch, data, split, models))

    sizes = [result.split.test for result in results]
    position = np.average([result.split.position_only_oa for result in results], weights=sizes)
    print(f"{sum(sizes):,} pixels in {len(np.unique(groups))} groups; position alone scores {position:.1%}")
    for rows in zip(*(result.comparison for result in results), strict=True):
        scores, label = [100 * row.test.oa for row in rows], rows[0].label
        by_fold = ", ".join(f"{score:.1f}" for score in scores)
        print(f"| {label['model']} | {label['sources']} | {np.average(scores, weights=sizes):.1f} | {by_fold} |")


def crop(folder: Path, scratch: Path) -> None:
    """All seven networks on short schedules, the two largest narrowed, under the default spatial split."""
    dsm = folder / "hsi_dsm_crop/DATA_DSM.mat"
    data = {"cube": f"{dsm.with_name('DATA_pca_5.mat')}:HSI_pca", "labels": f"{dsm}:GT_300", "lidar": f"{dsm}:DSM_300"}
    short = {"epochs": 15, "lr": 1e-3}
    models = dict.fromkeys(("hslinet", "endnet", "mdl_middle", "mdl_cross", "s2enet"), short)
    models |= {"two_branch": short | {"width": 0.125}, "fusatnet": short | {"width": 0.0625}}
    print_rows(compare("crop", scratch, data, {}, models | {"svm": {"sources": ["all", "hsi"]}}, label_shares=0.02))


def trento(folder: Path, scratch: Path) -> None:
    """The two LiDAR channels alone, on the fixed split. A cube of noise, which no model reads, supplies the grid."""
    noise = np.random.default_rng(0).random((166, 600, 3), np.float32)
    data = {"cube": saved(scratch / "noise.npy", noise), "lidar": str(folder / "trento/Italy_lidar.mat")}
    split = {
        "protocol": "masks",
        "train": str(folder / "trento/TRLabel.mat"),
        "test": str(folder / "trento/TSLabel.mat"),
    }
    models = {"svm": SVM | {"sources": "lidar"}, "mdl_middle": {"sources": "lidar", "epochs": 30}}
    result = compare("trento", scratch, data, split, models)
    print(f"The model takes {hsitune.load(result.model, scratch / 'runs').sensor.lidar} LiDAR channels")
    print_rows(result)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    parts = {part.__name__: part for part in (houston, crop, trento)}
    with TemporaryDirectory() as scratch, connected(None):
        for name in sys.argv[2:] or parts:
            print(f"\n{name}")
            parts[name](Path(sys.argv[1]).resolve(), Path(scratch))


if __name__ == "__main__":
    main()
