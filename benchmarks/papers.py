"""The figures of docs/papers.md, on Indian Pines and one thread.

    python -m benchmarks.papers parts             the main search's filter and network, each without the other
    python -m benchmarks.papers amamnet           AMamNet by its paper's recipe, on Hong's masks
    python -m benchmarks.papers ssanet [EPOCHS]   SSANet-BS by its authors' recipe, scored every five epochs
    python -m benchmarks.papers sparsity          what λ does to a narrow SSANet-BS in five epochs

Test scores along a run are there to explain it, and choose nothing.
"""

import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor

from benchmarks.band_selectors import REPEATS, svm_oa
from hsitune.data.catalogue.loading import load_scene
from hsitune.data.image import Image, Pixels
from hsitune.data.splits.proximity import position_only_oa
from hsitune.data.training_set import TrainingSet
from hsitune.methods.base import STAGES
from hsitune.methods.classifier import Classifier
from hsitune.methods.selectors.ssanet_bs import SSANetBS
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.pipeline import Pipeline
from hsitune.spec.plan import Plan, make_plan
from hsitune.training.context import Context

COUNTS = range(5, 31, 5)  # the band counts over which the SSANet-BS paper averages


def row(label: object, *figures: float) -> None:
    print("|", label, *(f"| {figure:.2f}" for figure in figures), "|", flush=True)


def sets_of(plan: Plan) -> tuple[TrainingSet, Pixels]:
    data = plan.training_sets(plan.splits)[0]
    return data, plan.splits[0].test.indexed(data.classes)


def oa(model: Classifier, image: Image, test: Pixels) -> float:
    return 100 * np.mean(model.predict(image, test.rows, test.columns).argmax(1) == test.labels)


def parts() -> None:
    """One setting from the main search's space, with no search and no ensemble."""
    setting = {"reduce.mnf.n_bands": 45, "model.amamnet.lr": 8e-3, "model.amamnet.weight_decay": 0.3}
    setting |= {"filter.edge_preserving.radius": 30, "filter.edge_preserving.guides": 6}
    scores: dict[str, list[float]] = {}
    for seed in (300, 301, 302):
        plan = make_plan("amamnet", [f"split.seed={seed}"])
        data, test = sets_of(plan)
        whole = plan.space.walk(lambda name, _, default: setting.get(name, default)).params
        reduce, smooth, network = ({k: v for k, v in whole.items() if k.startswith(stage)} for stage in STAGES)
        scores.setdefault("position alone", []).append(
            100 * position_only_oa(plan.splits[0].train, plan.splits[0].test)
        )
        for model in ({"model": "svm"}, network):
            for pipeline in (Pipeline.of(reduce | model), Pipeline.of(reduce | smooth | model)):
                image = pipeline.prepare(data, data.pixels, Context(), Cache())
                list(pipeline.model.fit(image, data.pixels, len(data.classes), Context()))
                label = ", ".join(method.name for method in pipeline.stages)
                scores.setdefault(label, []).append(oa(pipeline.model, image, test))
    print("| Stages | Seed 300 | 301 | 302 | Mean OA (%) |")
    for label, found in scores.items():
        row(label, *found, np.mean(found))


def amamnet() -> None:
    """All 695 pixels train for all 200 epochs."""
    plan = make_plan("amamnet_paper")
    data, test = sets_of(plan)
    model = Pipeline.of(plan.space.walk(lambda name, domain, default: default).params).model
    print("| Epoch | Training loss | OA on every eighth test pixel (%) |")
    for epoch, loss in enumerate(model.fit(data.image, data.pixels, len(data.classes), Context()), 1):
        if epoch % 10 == 0:
            row(epoch, loss or 0, oa(model, data.image, test[np.arange(0, len(test), 8)]))
    print(f"OA on every test pixel: {oa(model, data.image, test):.2f}%")


class Bands:
    """Scores band weights as the SSANet-BS paper does: by an SVM on 10% of each class."""

    def __init__(self) -> None:
        scene = load_scene("indian_pines")
        assert scene.labels is not None
        self.image, self.ids = Image.of(scene.cube[:, :]), scene.labels.ids

    def scores(self, weights: np.ndarray, seeds: range) -> tuple[float, float]:
        """OA at 15 bands, and its mean over `COUNTS`, on the splits of those seeds."""
        reduced = {count: Image.of(self.image.values[:, :, best(weights, count)]) for count in COUNTS}
        found = {count: np.mean([svm_oa(reduced[count], self.ids, seed) for seed in seeds]) for count in COUNTS}
        return found[15], np.mean(list(found.values()))


def best(weights: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-weights, kind="stable")[:count])


def ssanet(epochs: str = "100") -> None:
    """The rate is constant, so each row is what a run of that many epochs would give."""
    bands, selector, seen = Bands(), SSANetBS(loss="code", epochs=int(epochs)), list[np.ndarray]()
    steps, objective = selector.samples // selector.batch_size, selector.objective

    def watched(tiles: Tensor, rebuilt: Tensor, weights: Tensor) -> Tensor:
        seen.append(weights.detach().double().mean(0).numpy())
        if len(seen) % (5 * steps) == 0:
            latest = np.mean(seen[-steps:], 0)
            row(
                f"{len(seen) // steps} | {best(latest, 15).tolist()}",
                latest.mean(),
                *bands.scores(latest, range(REPEATS)),
            )
        return objective(tiles, rebuilt, weights)

    print("| Epochs | 15 bands | Mean weight | OA at 15 bands (%) | Mean OA at 5 to 30 (%) |")
    with mock.patch.object(selector, "objective", watched):
        selector.score(bands.image, None, Context())


def sparsity() -> None:
    """Repeat n has split seed n and method seed n."""
    bands, seeds, unpenalised = Bands(), range(3), dict[int, np.ndarray]()
    print("| Loss | λ | Mean weight | Of 15 bands, as at λ = 0 | OA at 15 bands (%) | ± | Mean OA at 5 to 30 (%) | ± |")
    for form, weight in (("code", 0), ("paper", 0.1), *(("code", weight) for weight in (1e-4, 1e-3, 1e-2, 0.1))):
        found = []
        for seed in seeds:
            selector = SSANetBS(width=4, epochs=5, loss=form, sparsity=weight)
            weights = selector.score(bands.image, None, Context(seed)) / selector.samples
            kept = np.intersect1d(best(weights, 15), unpenalised.setdefault(seed, best(weights, 15)))
            found.append((weights.mean(), len(kept), *bands.scores(weights, seeds[seed : seed + 1])))
        means, deviations = np.mean(found, 0), np.std(found, 0, ddof=1)
        row(f"{form} | {weight:g}", *means[:3], deviations[2], means[3], deviations[3])


if __name__ == "__main__":
    torch.set_num_threads(1)
    commands: dict[str, Callable[..., Any]] = {each.__name__: each for each in (parts, amamnet, ssanet, sparsity)}
    commands[sys.argv[1]](*sys.argv[2:])
