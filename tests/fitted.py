"""Models fitted with no search, for tests that need no Ray."""

import numpy as np

from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.pipeline.validation import refit
from hsitune.training.context import Context


def fit_model(plan, params):
    (data,) = plan.training_sets(plan.splits[:1])
    pipeline = refit(params, 1, data, Context(0, "cpu"), Cache())
    known = tuple(data.classes.tolist()), [pipeline], plan.labels.names, plan.labels.colours
    return Model(plan.survey.sensor, *known, appearance=plan.survey.appearance)


def accuracy(model, plan):
    test = plan.splits[0].test
    return np.mean(model.predict(plan.scene)[test.rows, test.columns] == test.labels)
