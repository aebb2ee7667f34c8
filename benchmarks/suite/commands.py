"""A task as a user meets it: `hsitune init`, `run` and `predict`, and the rivals beside them."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.suite.learn import SIZE, WITHOUT
from benchmarks.suite.tasks import Task, calibration_error

STARTERS = "starters"
SVM_TUNING_PIXELS = 1500


def _hsitune(folder: Path, *words: str) -> str:
    with (folder / "log.txt").open("a") as log:
        command = [sys.executable, "-m", "hsitune", *words]
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, stderr=log, text=True).stdout


def search(task: Task, folder: Path, budget: str) -> dict[str, Any]:
    """`budget` is a time, or the starting settings alone. A folder that holds a shorter search has it extended."""
    if not (folder / "field.yaml").exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "cube.npy", task.cube)
        np.save(folder / "labels.npy", task.given)
        _hsitune(folder, "init", "cube.npy", "labels.npy", "--name", "field", "-o", "field.yaml")
    settings = [f"search.trials={SIZE + 1}"] if budget == STARTERS else [f"search.time={budget}"]
    if (portfolio := WITHOUT / f"{task.scene}.json").exists():
        settings.append(f"search.portfolio={portfolio}")
    start = time.perf_counter()
    result = json.loads(_hsitune(folder, "run", "field.yaml", "--json", *(f"--set={each}" for each in settings)))
    seconds = time.perf_counter() - start
    files = f"map-{budget}.tif", f"probabilities-{budget}.tif"
    _hsitune(folder, "predict", result["model"], "cube.npy", "-o", files[0], "--probabilities", files[1])
    with rasterio.open(folder / files[0]) as ids, rasterio.open(folder / files[1]) as probabilities:
        ids, confidence, scored = ids.read(1), probabilities.read().max(0), task.scored > 0
    return task.score(ids) | {
        "ece": calibration_error(confidence[scored], (ids == task.scored)[scored]),
        "reported": 100 * result["test"]["oa"],
        "interval": [100 * end for end in result["test"]["oa_interval"]],
        "trials": sum(result["trials"].values()),
        "search_seconds": result["search_seconds"],
        "seconds": seconds,
        "distillation": result["distillation"],
    }


def rival(task: Task, name: str) -> dict[str, Any]:
    """On single pixels, from every given label: scikit-learn's forest, or an SVM with the best of nine settings."""
    cube, given, scored = task.cube, task.given > 0, task.scored > 0
    scaler, labels = StandardScaler().fit(cube[given]), task.given[given]
    known, model = scaler.transform(cube[given]), RandomForestClassifier(random_state=0)
    if name == "svm":
        some = np.random.default_rng(0).permutation(len(labels))[:SVM_TUNING_PIXELS]
        grid = {"C": [1, 30, 1000], "gamma": np.array([0.1, 0.5, 2.5]) / cube.shape[2]}
        folds = StratifiedKFold(3, shuffle=True, random_state=0)
        model = SVC(**GridSearchCV(SVC(), grid, cv=folds, refit=False).fit(known[some], labels[some]).best_params_)
    ids = np.zeros(scored.shape, int)
    ids[scored] = model.fit(known, labels).predict(scaler.transform(cube[scored]))
    return task.score(ids)
