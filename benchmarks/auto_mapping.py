"""Mapping a scene with a search's winner, against the same stages on NumPy, SciPy and scikit-learn.

python -m benchmarks.auto_mapping SPEC WORKSPACE, after `hsitune run SPEC --workspace WORKSPACE`.
SciPy has no edge-preserving filter, so that is `smooth_reference`, in NumPy. Both sides share the reducers, which are
one matrix product, and any model that scikit-learn lacks.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from benchmarks.timing import seconds
from hsitune.data.image import Image
from hsitune.data.training_set import TrainingSet
from hsitune.kernels.smoothing import open_links, smooth_reference
from hsitune.methods.classical.base import Estimator
from hsitune.methods.classical.knn import KNN
from hsitune.methods.classical.svm import SVM
from hsitune.methods.filters.edge_preserving import EdgePreserving
from hsitune.methods.filters.gaussian import Gaussian
from hsitune.methods.filters.multiscale import Multiscale
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.pipeline.pipeline import Pipeline
from hsitune.pipeline.validation import refit
from hsitune.search.journal import read_trials
from hsitune.spec.plan import make_plan
from hsitune.study.stored import read_result
from hsitune.study.trials import describe
from hsitune.training.context import Context
from hsitune.workspace import Workspace


def plain_features(member: Pipeline, image: Image) -> Image:
    image, smoother = member.reduce.apply(image), member.filter
    if isinstance(smoother, Multiscale):
        stack, links = [image.values], smoother.links(image)
        for step in np.diff([0, *smoother.radii]).tolist():
            stack.append(smooth_reference(stack[-1], links, smoother.taps_for(step)))
        return image.with_values(np.concatenate(stack, -1))
    if isinstance(smoother, EdgePreserving):
        return image.with_values(
            smooth_reference(image.values, smoother.links(image), smoother.taps_for(smoother.radius))
        )
    if isinstance(smoother, Gaussian):
        blurred = ndimage.gaussian_filter(image.values, smoother.sigma, radius=smoother.reach, axes=(0, 1))
        return image.with_values(blurred)
    return smoother.apply(image)


def coupled(svm: SVC, features: np.ndarray) -> np.ndarray:
    count = len(svm.classes_)
    pairs = svm.decision_function(features).reshape(len(features), -1).T * (-1 if count == 2 else 1)
    first, second = np.triu_indices(count, 1)
    decisions = np.full((count, count, len(features)), np.inf, np.float32)
    decisions[first, second], decisions[second, first] = pairs, -pairs
    return SVM._couple(decisions)


def plain_member(member: Pipeline, data: TrainingSet) -> Callable[[Image], np.ndarray]:
    """From an image to the probabilities of all its pixels."""
    model, train = member.model, data.pixels
    features = model.inputs(plain_features(member, data.image), train.rows, train.columns)
    if isinstance(model, SVM):
        options = {"kernel": model.kernel, "degree": model.degree, "coef0": 1, "decision_function_shape": "ovo"}
        svm = SVC(C=model.C, gamma=model.gamma / features.shape[1], **options)
        probabilities = partial(coupled, svm.fit(features, train.labels))
    elif isinstance(model, KNN | Estimator):
        estimator = KNeighborsClassifier(model.k, weights=model.weights) if isinstance(model, KNN) else model.make(0)
        probabilities = estimator.fit(features, train.labels).predict_proba
    else:
        return lambda image: model.predict(plain_features(member, image), *np.indices(image.valid.shape).reshape(2, -1))

    def classify(image: Image) -> np.ndarray:
        inputs = model.inputs(plain_features(member, image))
        found = probabilities(inputs.reshape(-1, inputs.shape[2])).reshape(*image.valid.shape, -1)
        if model.vote:
            found = smooth_reference(found.astype(np.float32), open_links(image.valid), model.vote_taps)
        return found.reshape(-1, found.shape[2])

    return classify


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec")
    parser.add_argument("workspace")
    options = parser.parse_args()
    torch.set_num_threads(1)
    plan = make_plan(options.spec)
    study = Workspace(options.workspace).study_folder(plan.spec.name, plan.identity)
    trials, data, cache = read_trials(study), plan.training_sets(plan.splits)[0], Cache()
    best = read_result(study).best
    winners = [trials[number] for number in best.members]
    members = [refit(trial.params, trial.progress.epoch, data, Context(), cache) for trial in winners]
    model, maps = Model(plan.survey.sensor, tuple(data.classes), members, blend=best.blend), {}
    plain = [plain_member(member, data) for member in members]

    def map_plainly() -> None:
        image = model.sensor.read(plan.scene)
        maps["plain"] = model.ids(best.blend(classify(image) for classify in plain)).reshape(plan.scene.size)

    theirs, ours = seconds(map_plainly, lambda: maps.update(ours=model.predict(plan.scene)), repeats=2)
    print(*(describe(trial.params) for trial in winners), sep="\n")
    print(
        f"{len(members)} members, {maps['ours'].size:,} pixels: plain {theirs:.2f} s, hsitune {ours:.2f} s, "
        f"{theirs / ours:.1f}x. The maps agree on {(maps['plain'] == maps['ours']).mean():.2%} of pixels."
    )


if __name__ == "__main__":
    main()
