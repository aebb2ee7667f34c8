"""A t-SNE of what the winner sees in a sample of the test pixels."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from hsitune.data.image import Image, Pixels
from hsitune.data.labels import from_raster
from hsitune.errors import UserError
from hsitune.methods.networks.base import Network
from hsitune.pipeline.model import Model
from hsitune.spec.plan import Plan
from hsitune.study.preview import model_file, read_arrays, write_arrays
from hsitune.study.result import Result

PIXELS = 800


@dataclass(frozen=True, eq=False)
class Embedding:
    points: np.ndarray  # pixels × 2
    labels: np.ndarray
    source: str  # what was embedded, as a phrase


def stored_embedding(folder: Path, result: Result) -> Embedding | None:
    return Embedding(**read_arrays(path)) if (path := model_file(folder, result, "tsne")).exists() else None


def embed(folder: Path, result: Result, model: Model, plan: Plan) -> Embedding:
    """It stores the outcome for when the scene has moved."""
    from sklearn.manifold import TSNE

    if plan.split_hash(0) != result.split.hash:
        raise UserError("its labels, or the way that they are split, have changed.")
    sample, wanted = _balanced(plan.splits[0].test), np.zeros(plan.scene.size, bool)
    wanted[sample.rows, sample.columns] = True
    leader = model.members[0]
    features, labels = [], []
    for tile in model.tiles(plan.scene, wanted, side=max(48, 2 * model.window)):
        image = leader.reduce.apply(tile.image).sheetwise(leader.filter.apply)
        rows, columns = np.nonzero(tile.wanted)
        labels.append(from_raster(plan.labels.ids[tile.rows, tile.columns][tile.wanted]))
        places = image, rows + tile.margin[0], columns + tile.margin[1]
        if isinstance(leader.model, Network):
            found, source = _last_features(leader.model, *places)
        else:
            found, source = leader.model.inputs(*places), f"the reduced and filtered input of {leader.model.name}"
        features.append(found)
    # A column of faint noise lets a single band, or identical pixels, be laid out too.
    vectors = np.c_[np.concatenate(features), np.random.default_rng(0).normal(0, 1e-4, len(sample))]
    tsne = TSNE(perplexity=min(30, (len(vectors) - 1) / 3), max_iter=500, random_state=0)
    with threadpool_limits(1):  # its steps are so short that on a busy machine threads make it 15 times slower
        embedding = Embedding(tsne.fit_transform(vectors), np.concatenate(labels), source)
    write_arrays(model_file(folder, result, "tsne"), vars(embedding))
    return embedding


def _balanced(pixels: Pixels) -> Pixels:
    """As many of each class as the others, while it lasts."""
    order = np.random.default_rng(0).permutation(len(pixels))
    classes = np.unique(pixels.labels)
    share = max(2, PIXELS // len(classes))
    return pixels[np.concatenate([order[pixels.labels[order] == label][:share] for label in classes])]


def _last_features(network: Network, image: Image, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, str]:
    """What the linear layers that score the classes take in, or the scores themselves if there is no such layer."""
    taken: list[Tensor] = []
    batches = []
    with ExitStack() as hooks, torch.no_grad():
        for layer in network.module.eval().modules():
            if isinstance(layer, nn.Linear) and layer.out_features == network.shape.classes:
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, inputs: taken.append(inputs[0])))
        for patches in network.batches(image, rows, columns):
            taken.clear()
            logits = network.module(patches)
            inner = bool(taken) and taken[-1].shape[:-1] == logits.shape[:-1]
            batches.append(taken[-1] if inner else logits)
    source = f"the input of {network.name}'s last layer" if inner else f"{network.name}'s class scores"
    return torch.cat(batches).float().numpy(), source
