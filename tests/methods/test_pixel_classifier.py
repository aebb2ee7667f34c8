import numpy as np
import pytest

from hsitune.data.image import Image, Pixels
from hsitune.methods.classical.knn import KNN
from hsitune.methods.conformance import check_method
from hsitune.training.context import Context
from tests.scenes import generate, training_set


@pytest.mark.parametrize("vote", [1, 5])
def test_a_vote_keeps_within_its_window(vote):
    assert check_method("knn", vote=vote) == []


def test_a_vote_mends_speckle():
    cube, labels = generate(noise=1.5)
    data, errors = training_set(cube, labels), []
    for vote in (0, 2):
        model = KNN(vote=vote)
        list(model.fit(data.image, data.pixels, 4, Context()))
        errors.append((model.predict(data.image, *data.image.sample()).argmax(1) + 1 != labels.ravel()).mean())
    assert errors[1] < errors[0] / 2


def test_a_sample_keeps_small_classes_whole():
    cube, labels = generate(ids=(1,))
    labels[0, :20] = 2
    model = KNN(most_pixels=400)
    list(model.fit(Image.of(cube), Pixels.of(labels).indexed(np.array([1, 2])), 2, Context()))
    assert np.bincount(model.labels_).tolist() == [395, 20]
