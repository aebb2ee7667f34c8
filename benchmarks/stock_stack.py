"""The baseline of `benchmarks.search`: Ray Tune with OptunaSearch, ASHA and MLflowLoggerCallback, actors reused.

    python -m benchmarks.stock_stack {knn,amamnet} FOLDER TRIALS

It reads FOLDER/split.npz, searches from the settings in FOLDER/first.json, refits the winner, tests it, registers it,
and writes FOLDER/stock.json. The models are plain PyTorch and scikit-learn. Of hsitune it takes only the switches that
keep Ray and MLflow off the network.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from hsitune.cluster.overrides import keep_on_loopback

# What both sides fix.
NETWORK = {"patch": 11, "width": 32, "stem_width": 4, "state_size": 8, "dropout": 0.2}
EPOCHS, BATCH, WARMUP, WEIGHT_DECAY, SMOOTHING, AVERAGING = 32, 32, 0.2, 0.02, 0.1, 0.65

Data = dict[str, np.ndarray]


def knn_pipeline(config: dict[str, Any], data: Data, fit: np.ndarray) -> Any:
    from sklearn.decomposition import PCA
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pixels = data["cube"].reshape(-1, data["cube"].shape[2])
    features = make_pipeline(PCA(config["n_bands"], svd_solver="covariance_eigh"), StandardScaler()).fit(pixels)
    knn = KNeighborsClassifier(config["k"]).fit(features.transform(data["cube"][fit[0], fit[1]]), fit[2])
    return make_pipeline(features, knn)


def knn_trial(config: dict[str, Any], data: Data) -> None:
    from ray import tune

    rows, columns, labels = data["held"]
    predicted = knn_pipeline(config, data, data["fit"]).predict(data["cube"][rows, columns])
    tune.report({"oa": float((predicted == labels).mean())})


class PatchModel:
    """MNF, then the plain AMamNet."""

    def __init__(self, config: dict[str, Any], data: Data) -> None:
        import torch
        from scipy.linalg import eigh
        from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

        from tests.methods.networks.plain_amamnet import PlainAMamNet

        cube, bands, side = data["cube"], config["n_bands"], NETWORK["patch"]
        pixels, differences = (
            cube.reshape(-1, cube.shape[2]),
            (cube[:-1, :-1] - cube[1:, 1:]).reshape(-1, cube.shape[2]),
        )
        components = pixels @ eigh(np.cov(pixels.T), np.cov(differences.T) / 2)[1][:, ::-1][:, :bands]
        image = ((components - components.mean(0)) / components.std(0)).reshape(*cube.shape[:2], bands)
        padded = np.pad(image.astype(np.float32), ((side // 2,) * 2, (side // 2,) * 2, (0, 0)), "reflect")
        self.windows = torch.from_numpy(padded).unfold(0, side, 1).unfold(1, side, 1)
        self.lr = config["lr"]
        torch.manual_seed(0)
        self.network = PlainAMamNet(bands, int(data["fit"][2].max()) + 1, depth=config["depth"], **NETWORK)
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(AVERAGING), use_buffers=True)

    def epochs(self, fit: np.ndarray) -> Iterator[None]:
        import torch

        patches, labels = self.windows[fit[0], fit[1]], torch.tensor(fit[2])
        batches = -(-len(labels) // BATCH)
        optimizer = torch.optim.AdamW(self.network.parameters(), self.lr, weight_decay=WEIGHT_DECAY, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, self.lr, EPOCHS * batches, pct_start=WARMUP)
        for _ in range(EPOCHS):
            self.network.train()
            for batch in torch.randperm(len(labels)).tensor_split(batches):
                view = int(torch.randint(8, ()))
                turned = (patches[batch].flip(2) if view > 3 else patches[batch]).rot90(view, (2, 3))
                loss = torch.nn.functional.cross_entropy(self.network(turned), labels[batch], label_smoothing=SMOOTHING)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()
            self.average.update_parameters(self.network)
            yield

    def accuracy(self, pixels: np.ndarray) -> float:
        import torch

        self.average.eval()
        with torch.inference_mode():
            batches = torch.tensor(pixels).split(64, dim=1)
            hits = sum(int((self.average(self.windows[at[0], at[1]]).argmax(1) == at[2]).sum()) for at in batches)
        return hits / pixels.shape[1]


def amamnet_trial(config: dict[str, Any], data: Data) -> None:
    from ray import tune

    model = PatchModel(config, data)
    for _ in model.epochs(data["fit"]):
        tune.report({"oa": model.accuracy(data["held"])})


def start_ray() -> None:
    """With all its agents, but kept off the network."""
    keep_on_loopback()
    import ray
    from ray._private.node import Node

    with mock.patch.object(Node, "start_api_server"):
        ray.init("local", include_dashboard=False, resources={"TPU": 0})


def main(kind: str, folder: Path, trials: int) -> None:
    start_ray()
    import mlflow
    import ray
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    data = dict(np.load(folder / "split.npz"))
    test = data.pop("test")
    mlflow.set_tracking_uri(uri := f"sqlite:///{folder}/stock.db")
    mlflow.set_experiment(experiment_id=mlflow.create_experiment("stock", (folder / "stock-artifacts").as_uri()))
    space = {"n_bands": tune.randint(5, 61), "k": tune.randint(1, 16)}
    if kind == "amamnet":
        space = {"n_bands": tune.randint(15, 36), "lr": tune.loguniform(2e-3, 1.2e-2), "depth": tune.choice([1, 2])}
    first = json.loads((folder / "first.json").read_text())
    best = (
        tune.Tuner(
            tune.with_parameters(knn_trial if kind == "knn" else amamnet_trial, data=data),
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="oa",
                mode="max",
                search_alg=OptunaSearch(seed=0, points_to_evaluate=[{k: one[k] for k in space} for one in first]),
                scheduler=ASHAScheduler(max_t=EPOCHS, grace_period=EPOCHS // 4, reduction_factor=2),
                num_samples=trials,
                max_concurrent_trials=int(ray.cluster_resources()["CPU"]) + 1,  # one in hand keeps actors reused
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=str(folder / "stock-tune"),
                callbacks=[MLflowLoggerCallback(uri, experiment_name="stock")],
                verbose=0,
            ),
        )
        .fit()
        .get_best_result()
    )
    ray.shutdown()

    every = np.concatenate([data["fit"], data["held"]], axis=1)
    logged = {"name": "model", "registered_model_name": "stock", "pip_requirements": []}
    with mlflow.start_run():
        if kind == "knn":
            pipeline = knn_pipeline(best.config, data, every)
            oa = float((pipeline.predict(data["cube"][test[0], test[1]]) == test[2]).mean())
            mlflow.sklearn.log_model(pipeline, serialization_format="cloudpickle", **logged)
        else:
            model = PatchModel(best.config, data)
            for _ in model.epochs(every):
                pass
            oa = model.accuracy(test)
            mlflow.pytorch.log_model(model.average.module, serialization_format="pickle", **logged)
    (folder / "stock.json").write_text(json.dumps({"oa": oa}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
