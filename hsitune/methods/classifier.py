"""The last stage: class probabilities for pixels."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.kernels.smoothing import open_links, smooth
from hsitune.methods.base import Method, Shape
from hsitune.methods.parameters import param
from hsitune.training.context import Context

EVERY = slice(None)
BATCH = 2048  # pixels, whose features stay in the processor's cache
LEAST_KEPT = 50  # pixels of each class that `most_pixels` leaves


class Classifier(Method):
    stage = "model"
    scaling: str = param(
        "standard",
        "each band to zero mean and unit deviation, each to [0, 1], centred with one scale for all bands, or halfway "
        "between the first and the last: by the root of its deviation",
        choices=("standard", "minmax", "global", "root"),
    )
    sources: str = param("all", "what the model takes: all that the scene has, or one", choices=("all", "hsi", "lidar"))

    taken_: np.ndarray  # which of the image's channels
    offset_: np.ndarray
    gain_: np.ndarray
    sizes_: list[int]  # the taken shape's bands, classes and LiDAR channels

    @property
    def steps(self) -> int:
        """How many times `fit` yields."""
        return 1

    @property
    def timetable(self) -> tuple[Any, ...]:
        """Trials with equal timetables and about as many steps can be compared before they end."""
        return (self.name,)

    @property
    def size(self) -> int:
        """How many numbers the fitted model holds."""
        raise NotImplementedError

    def fit(
        self, image: Image, train: Pixels, classes: int, context: Context, resume: dict[str, Any] | None = None
    ) -> Iterator[float | None]:
        """Learn labels below `classes`. After each step it yields the training loss, if any, and can predict.

        `resume` is a `snapshot` to go on from.
        """
        raise NotImplementedError

    def snapshot(self) -> dict[str, Any] | None:
        return None

    def predict(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Float32 probabilities, pixels × classes, at valid pixels."""
        raise NotImplementedError

    def taken(self, shape: Shape) -> Shape:
        """The part of the input that `sources` asks for."""
        bands, lidar = shape.bands * (self.sources != "lidar"), shape.lidar * (self.sources != "hsi")
        return Shape(bands, shape.classes, lidar, shape.samples)

    def problem(self, shape: Shape) -> str | None:
        if self.sources == "lidar" and not shape.lidar:
            return f"{self.name} is set to take LiDAR alone, and the scene has none (add data.lidar)"
        return super().problem(Shape(self.taken(shape).channels, shape.classes))

    @property
    def shape(self) -> Shape:
        """What the fitted model takes."""
        return Shape(*self.sizes_)

    def fit_inputs(self, image: Image, classes: int) -> None:
        """Choose the channels and their scaling. LiDAR channels are always scaled one by one."""
        shape = self.taken(Shape(image.bands, classes, image.lidar_channels))
        self.sizes_ = [shape.bands, shape.classes, shape.lidar]
        self.taken_ = np.r_[: shape.bands, image.bands : image.bands + shape.lidar]
        statistics = {name: values[self.taken_].astype(np.float64) for name, values in image.statistics.items()}
        if self.scaling == "minmax":
            offset, spread = statistics["minimum"], statistics["maximum"] - statistics["minimum"]
        else:
            offset, spread = statistics["mean"], statistics["deviation"]
        if self.scaling == "global" and shape.bands:
            spread[: shape.bands] = np.sqrt(np.mean(spread[: shape.bands] ** 2))
        if self.scaling == "root" and shape.bands:
            spread[: shape.bands] = np.sqrt(spread[: shape.bands] * spread[: shape.bands].mean())
        self.offset_ = offset.astype(np.float32)
        self.gain_ = (1 / np.where(spread > 0, spread, 1)).astype(np.float32)

    def inputs(self, image: Image, rows: np.ndarray | slice = EVERY, columns: np.ndarray | slice = EVERY) -> np.ndarray:
        """The taken channels, scaled, at some pixels or for the whole image."""
        channels = image.channels(rows, columns)
        if channels.shape[-1] != len(self.taken_):
            channels = channels.take(self.taken_, axis=-1)
        scaled = channels - self.offset_
        scaled *= self.gain_
        return scaled


class PixelClassifier(Classifier):
    """A classifier of single pixels, fitted in one step. It supplies `learn` and `probabilities`."""

    vote: int = param(0, "radius over which the class probabilities are then averaged", low=0, high=32)
    most_pixels: int = param(0, "fit on a sample of about this many training pixels; 0 for all", low=0)

    quick: ClassVar[bool] = False  # it fits thousands of pixels in a blink, so `auto` never samples them
    seen_: np.ndarray  # the classes that had a training pixel

    @property
    def window(self) -> int:
        return 2 * self.vote + 1

    def narrower(self) -> list[dict[str, Any]]:
        return [{"vote": self.vote - 1}] if self.vote else []

    def learn(self, features: np.ndarray, labels: np.ndarray, context: Context) -> None:
        """`labels` holds every value from 0 to its largest, and at least two."""
        raise NotImplementedError

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(
        self, image: Image, train: Pixels, classes: int, context: Context, resume: dict[str, Any] | None = None
    ) -> Iterator[float | None]:
        self.fit_inputs(image, classes)
        if self.most_pixels:
            train = train[sample(train.labels, self.most_pixels, context.seed)]
        self.seen_, labels = np.unique(train.labels, return_inverse=True)
        self.learn(self.inputs(image, train.rows, train.columns), labels, context)
        yield None

    def predict(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if not self.vote:
            return self._alone(image, rows, columns)
        from scipy.ndimage import maximum_filter

        voters = np.zeros(image.valid.shape, bool)
        voters[rows, columns] = True
        voters = maximum_filter(voters, self.window) & image.valid
        votes = np.zeros((*voters.shape, self.shape.classes), np.float32)
        votes[voters] = self._alone(image, *np.nonzero(voters))
        return smooth(votes, open_links(image.valid), self.vote_taps)[rows, columns]

    @property
    def vote_taps(self) -> list[np.ndarray]:
        """Two passes, so that nearer pixels weigh more."""
        return np.array_split(np.ones(self.vote), min(self.vote, 2))

    def _alone(self, image: Image, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        result = np.zeros((len(rows), self.shape.classes), np.float32)
        for start in range(0, len(rows), BATCH):
            part = slice(start, start + BATCH)
            result[part, self.seen_] = self.probabilities(self.inputs(image, rows[part], columns[part]))
        return result

    @property
    def size(self) -> int:
        return sum(value.size for value in self.state().values() if isinstance(value, np.ndarray))


def sample(labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """The places of about `most` labels, in order: a like share of each class's, but no class goes below a few."""
    if most >= len(labels):
        return np.arange(len(labels))
    order, share = np.random.default_rng(seed).permutation(len(labels)), most / len(labels)
    classes = [order[labels[order] == label] for label in np.unique(labels)]
    return np.sort(np.concatenate([own[: max(LEAST_KEPT, round(share * len(own)))] for own in classes]))


def pixels_used(model: Classifier, labels: np.ndarray) -> int:
    """How many of those training pixels it learns from."""
    return len(sample(labels, getattr(model, "most_pixels", 0) or len(labels), seed=0))


def class_means(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([features[labels == label].mean(0) for label in range(labels.max() + 1)])


def softmax(scores: np.ndarray) -> np.ndarray:
    """Of pixels × classes. With the classes first in memory, NumPy reduces over them several times as fast."""
    odds = np.array(scores, order="F")
    odds -= odds.max(1, keepdims=True)
    np.exp(odds, out=odds)
    return odds / odds.sum(1, keepdims=True)


def squared_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    distances = queries @ (-2 * points.T)
    distances += np.einsum("ij,ij->i", queries, queries)[:, None]
    distances += np.einsum("ij,ij->i", points, points)
    return np.maximum(distances, 0, out=distances)


def in_chunks(features: np.ndarray, points: int) -> list[np.ndarray]:
    """Pieces whose distances to `points` points stay in the processor's cache."""
    length = max(64, 500_000 // points)
    return [features[start : start + length] for start in range(0, len(features), length)]
