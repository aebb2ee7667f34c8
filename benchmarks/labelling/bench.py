"""A scene on which models are fitted in this process: a blend of four of the portfolio's settings, with no search."""

from dataclasses import replace

import numpy as np

from benchmarks.suite.tasks import Task
from hsitune.data.fingerprints import telling_fingerprints
from hsitune.data.labels import Labels
from hsitune.data.scene import Scene
from hsitune.data.splits.nested import FOLDS, nested_split
from hsitune.data.splits.split import Split
from hsitune.data.splits.unscored import never_scoring
from hsitune.data.survey import survey
from hsitune.data.training_set import TrainingSet, training_sets
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.pipeline.validation import refit
from hsitune.search.ensembling import share_factors
from hsitune.search.evidence import Evidence
from hsitune.search.second_opinion import Opinion, second_opinion
from hsitune.spec.plan import WIDEST
from hsitune.training.context import Context


class Bench:
    def __init__(self, tasks: dict[str, Task]) -> None:
        self.tasks, self.scene, self.cache = tasks, Scene(tasks["points"].cube), Cache()
        self.survey = survey(self.scene)
        self.truth = (tasks["points"].given + tasks["points"].scored) * self.survey.valid

    def validated(self, labels: Labels) -> tuple[Split, TrainingSet, Opinion]:
        marks = np.zeros(labels.ids.shape, bool) if labels.suggested is None else labels.suggested
        split = nested_split(replace(labels, ids=labels.ids * ~marks), self.survey.valid, FOLDS, 0)
        if (unscored := marks[labels.ids != 0]).any():
            split = never_scoring(split, labels, unscored, unscored, 0)
        (data,) = training_sets(self.scene, self.survey.sensor, self.survey.digest, [split], 0)
        return split, data, second_opinion(data, Evidence.on(split, labels), split.widest or WIDEST, self.cache)

    def mapped(self, ids: np.ndarray, suggested: np.ndarray | None = None) -> tuple[Model, np.ndarray]:
        """A model of those points, with its classes' shares corrected as in a search, and its map."""
        _, data, opinion = self.validated(Labels(ids, suggested=suggested))
        members = [refit(params, 1, data, Context(), self.cache) for params in opinion.members]
        places = np.nonzero(self.survey.valid)
        images = (member.prepare(data, data.pixels, Context(), self.cache) for member in members)
        found = [member.model.predict(image, *places) for member, image in zip(members, images, strict=True)]
        part = 1 if suggested is None else 1 - suggested[ids != 0].mean()
        blend = opinion.blend.corrected(
            tuple(share_factors(opinion.blend(found), opinion.probabilities, part).tolist())
        )
        seen = telling_fingerprints(data.image.values[data.pixels.rows, data.pixels.columns])
        model = Model(self.survey.sensor, tuple(data.classes.tolist()), members, trained_on=seen, blend=blend)
        picture = np.zeros(self.scene.size, np.int32)
        picture[places] = model.ids(blend(found))
        return model, picture
