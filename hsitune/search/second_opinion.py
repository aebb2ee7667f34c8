"""Out-of-fold probabilities from a few quick settings, for labels that a study's own folds do not cover."""

from dataclasses import dataclass

import numpy as np

from hsitune.data.training_set import TrainingSet
from hsitune.methods.base import STAGES, Shape
from hsitune.pipeline.blend import Blend
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.pipeline import Params
from hsitune.pipeline.validation import Validation
from hsitune.search.auto.portfolio import fitted
from hsitune.search.ensembling import selected
from hsitune.search.evidence import Evidence
from hsitune.spec.auto_space import auto_block, read_portfolio
from hsitune.spec.space import Space
from hsitune.training.context import Context

MODELS = ("extra_trees", "shrunken_lda", "logistic", "kernel_ridge")  # the portfolio's first setting of each


@dataclass(frozen=True, eq=False)
class Opinion:
    members: list[Params]
    blend: Blend
    probabilities: np.ndarray  # of `data.truth`'s pixels


def second_opinion(data: TrainingSet, evidence: Evidence, widest: int, cache: Cache) -> Opinion:
    fewest, image = min(len(fit) for fit, _ in data.folds), data.image
    shape = Shape(image.bands, len(data.classes), image.lidar_channels, fewest, image.valid.size)
    firsts = {params["model"]: params for params in read_portfolio(None)[::-1] if params["model"] in MODELS}
    space = Space((auto_block(),), shape, widest)
    settings = (fitted(space, params, len(data.pixels)) for params in firsts.values())
    runnable, found = [setting.params for setting in settings if not setting.problem], []
    for params in runnable:
        list(validation := Validation(params, data, "oa", Context(), cache))
        found.append(validation.probabilities)
    kinds = [[params[stage] for stage in STAGES] for params in runnable]
    places, blend = selected(found, kinds, evidence)
    return Opinion([runnable[place] for place in places], blend, blend(found[place] for place in places))
