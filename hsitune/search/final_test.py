"""Refitting finalists and testing them, once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import ray

from hsitune.data.fingerprints import telling_fingerprints
from hsitune.data.labels import class_sizes, from_raster, to_raster
from hsitune.data.splits import digest
from hsitune.data.training_set import TrainingSet
from hsitune.pipeline.blend import reweighed
from hsitune.pipeline.model import Model
from hsitune.pipeline.pipeline import Params, Pipeline
from hsitune.report.mapping import paired
from hsitune.report.preview import preview_stride
from hsitune.report.result import Finalist, Tested
from hsitune.report.scores import Scores, score, score_out_of_fold
from hsitune.search.cluster import Cluster
from hsitune.search.ensembling import share_factors
from hsitune.search.finalists import Jury, nested_probabilities
from hsitune.search.portfolio import for_refit
from hsitune.search.resources import MOST_THREADS, Request
from hsitune.search.study import Study
from hsitune.search.tasks import Tasks
from hsitune.search.worker import Job, refit_member, refitted

WORKER_START_SECONDS = 10  # work that takes less than this is not worth starting workers for


def _key(number: int, data: TrainingSet) -> str:
    return f"refit-{number}-{digest(data.image_key, data.pixels)}"


class FinalTest:
    def __init__(self, study: Study, job: Job, cluster: Cluster, finalists: list[Finalist]) -> None:
        self.plan, self.trials, self.job, self.store = study.plan, study.trials, job, study.store
        members = [self.trials[number] for finalist in finalists for number in finalist.members]
        uses_gpu = any(Pipeline.of(trial.params).uses_gpu for trial in members)
        request = cluster.request(self.plan.spec.search.resources, uses_gpu)
        folds = len(self.plan.splits[0].folds)
        brief = sum(trial.seconds for trial in members) / folds < WORKER_START_SECONDS
        # On one machine a lone refit is fastest in this process, which has its imports, on every core.
        self.here = cluster.embedded and not request.gpu and (len(members) == 1 or brief)
        local = Tasks(None, Request(min(cluster.cpus, MOST_THREADS)))
        if not self.here:
            self.fitter = Tasks(cluster, request)
        elif uses_gpu and len(members) > 1:
            # With a worker's threads: a network's weights depend on their count, so the clock must not choose it.
            self.fitter = Tasks(None, request)
        else:
            self.fitter = local
        # The test runs on CPUs, as `hsitune predict` does: a GPU's rounding could change a pixel or two.
        self.tester = local if cluster.embedded else Tasks(cluster, Request(request.cpu))

    def refit(self, finalists: list[tuple[Finalist, TrainingSet]]) -> Iterator[tuple[Model, float]]:
        """Each finalist's model as it will be stored, and the seconds that fitting took. No fit is made twice."""
        sets = list(dict.fromkeys(data for _, data in finalists))
        wanted = {_key(number, data): (number, data) for finalist, data in finalists for number in finalist.members}
        missing = {key: wanted[key] for key in wanted if not (self.store / key).exists()}
        job = replace(self.job, sets=sets)
        shared = job if self.here or not missing else ray.put(job)
        calls = [
            (shared, key, self._params(number), self.trials[number].progress.epoch, sets.index(data))
            for key, (number, data) in missing.items()
        ]
        fits = self.fitter.map(refit_member, calls)
        labels, sensor = self.plan.labels, self.plan.survey.sensor
        for finalist, data in finalists:
            paths = [self.store / _key(number, data) for number in finalist.members]
            for path in paths:
                if missing.pop(path.name, None):
                    next(fits)
            fitted = [refitted(path.read_bytes()) for path in paths]
            members, seconds = [member for member, _ in fitted], [took for _, took in fitted]
            needs = sensor if any(member.model.shape.lidar for member in members) else replace(sensor, lidar=0)
            seen = telling_fingerprints(data.image.values[data.pixels.rows, data.pixels.columns])
            classes = tuple(data.classes.tolist())
            yield Model(needs, classes, members, labels.names, labels.colours, seen, finalist.blend), sum(seconds)

    def _params(self, number: int) -> Params:
        return for_refit(self.trials[number].params) if self.plan.auto else self.trials[number].params

    def test(
        self, group: int, jury: Jury, finalist: Finalist, model: Model, seconds: float
    ) -> tuple[Tested, np.ndarray]:
        """The scores, and a small map of the whole scene, both by the path that `hsitune predict` takes."""
        about, scene, labels = self.plan.groups[group], self.plan.scene, self.plan.labels
        split, stride = self.plan.splits[about.split], preview_stride(scene.size)
        shown = np.zeros(scene.size, bool)
        shown[::stride, ::stride] = True
        wanted = shown.copy()
        wanted[split.test.rows, split.test.columns] |= not split.nested
        ids, took = np.zeros(scene.size, np.int32), 0.0
        small = np.zeros((*shown[::stride, ::stride].shape, len(model.classes)), np.float32)
        for tile, (found, lasted) in paired(model.tiles(scene, wanted), partial(self.tester.classify, model)):
            ids[tile.rows, tile.columns][tile.wanted] = to_raster(model.ids(found))
            rows, columns = np.nonzero(tile.wanted) + np.array([[tile.rows.start], [tile.columns.start]])
            kept = shown[rows, columns]
            small[rows[kept] // stride, columns[kept] // stride] = found[kept]
            took += lasted
        picture = ids[::stride, ::stride].copy()
        mapped, factors = small[picture != 0], ()
        if self._corrects_shares(jury) and jury.verdict and len(mapped):
            factors = tuple(share_factors(mapped, jury.verdict.probabilities).tolist())
            picture[picture != 0] = to_raster(model.ids(reweighed(mapped, factors)))
        if split.nested:
            scores = nested_scores([jury], factors)
        else:
            scores = score(split.test, from_raster(ids[split.test.rows, split.test.columns]), labels.ids, labels.names)
        sizes = class_sizes(picture)
        tested = Tested(
            group=group,
            label=about.label,
            repeat=about.repeat,
            finalist=finalist,
            test=scores,
            window=model.window,
            size=sum(member.model.size for member in model.members),
            train_seconds=seconds,
            test_seconds=took * len(split.test) / max(1, int(np.count_nonzero(ids))),
            mapped={id_: sizes.get(id_, 0) / max(1, len(mapped)) for id_ in model.classes},
            factors=factors,
        )
        return tested, picture

    def _corrects_shares(self, jury: Jury) -> bool:
        """Points are often a quota for each class. Fields are left alone: their ground may be unlike the rest."""
        by_area = self.plan.objective in ("oa", "kappa")
        return self.plan.splits[0].nested and jury.weighs and by_area and jury.evidence.scattered


def nested_scores(juries: list[Jury], factors: tuple[float, ...]) -> Scores:
    """The scores of choosing among those groups' trials, which lie on one split."""
    plan, probabilities = juries[0].plan, nested_probabilities(juries)
    split = plan.splits[juries[0].group.split]
    predicted = np.unique(split.train.labels)[reweighed(probabilities, factors).argmax(1)]
    return score_out_of_fold(split, predicted, plan.labels)
