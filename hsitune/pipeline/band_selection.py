"""Selecting a scene's bands without a search, and the evidence on the choice."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.data.labels import Labels, class_sizes
from hsitune.data.scene import Scene
from hsitune.data.splits.split import Split
from hsitune.data.survey import survey
from hsitune.data.windows import Windows, is_large
from hsitune.errors import UserError, suggestion
from hsitune.methods import registry
from hsitune.methods.base import Shape
from hsitune.methods.selectors.base import Selector
from hsitune.methods.selectors.shared.band_statistics import band_entropy, exact_spectra, standardised
from hsitune.methods.selectors.uniform import evenly_spaced
from hsitune.pipeline.held_out import HeldOut, held_out
from hsitune.training.context import Context, Diverged

# On a scene too large to hold: the reach of the windows read around each labelled pixel, and around random ones.
LABELLED_MARGIN, RANDOM_MARGIN, RANDOM_WINDOWS = 3, 8, 64


@dataclass(frozen=True)
class Agreement:
    seeds: list[int]
    shared: float  # the mean share of their bands that two seeds have in common
    chance: float  # the same for random picks
    votes: list[int]  # how many seeds picked each of the chosen bands


@dataclass(frozen=True)
class Curves:
    """Over all the file's bands; NaN at those left out."""

    mean: np.ndarray
    entropy: np.ndarray


@dataclass(frozen=True)
class BandSelection:
    method: str
    params: dict[str, Any]
    bands: list[int]  # in the file's own numbering
    wavelengths: list[float] | None
    entropy: list[float]  # nats
    redundancy: dict[str, float]  # mean absolute correlation, of these bands and of evenly spaced ones
    agreement: Agreement | None
    held_out: HeldOut | None
    notes: list[str]


def make_selector(name: str, params: Mapping[str, Any], quick: bool = True) -> Selector:
    selectors = [method.name for method in registry.methods("reduce") if issubclass(method, Selector)]
    if name.lower() not in selectors:
        raise UserError(f"{name} is not a band selector. {suggestion(name, selectors)}")
    method = registry.find("reduce", name)
    assert issubclass(method, Selector)
    selector = method(**(method.quick if quick else {}) | dict(params))
    for key in params.keys() - selector.params.keys():
        needs = " and ".join(f"{other} is {values[0]}" for other, values in method.parameters[key].when.items())
        raise UserError(f"{selector.name}'s {key} has no effect unless {needs}. Remove it.")
    return selector


class BandStudy:
    """A scene's usable bands, and what selectors make of them."""

    def __init__(self, scene: Scene) -> None:
        self.scene = replace(scene, lidar=None)  # its gaps are not the cube's
        self.survey = survey(self.scene)
        self.sensor = self.survey.sensor
        self.kept = np.array(self.sensor.kept)
        self.notes = [*scene.notes, *self.survey.notes]

    @cached_property
    def labels(self) -> Labels | None:
        """Those on valid pixels."""
        if (given := self.scene.labels) is None:
            return None
        labels = replace(given, ids=given.ids * self.survey.valid)
        if len(class_sizes(labels.ids)) < 2:
            raise UserError("The labels have under two classes on valid pixels. Check them and the no-data value.")
        if lost := np.count_nonzero(given.ids) - np.count_nonzero(labels.ids):
            self.notes.append(f"{lost:,} labelled pixels lie on no-data, and are left out.")
        return labels

    @cached_property
    def image(self) -> Image:
        """The scene, or a sample of its windows that does not depend on any label."""
        if not is_large(self.scene, self.sensor):
            return self.sensor.read(self.scene)
        places = np.random.default_rng(0).choice(np.flatnonzero(self.survey.valid), RANDOM_WINDOWS)
        centres = Pixels(*np.divmod(places, self.scene.size[1]), np.ones(len(places), int))
        image, _ = Windows([Split(centres, (), centres)], RANDOM_MARGIN).pack(self.scene, self.sensor)
        self.notes.append(f"The scene is large, so its statistics come from {image.valid.sum():,} of its pixels.")
        return image

    @cached_property
    def curves(self) -> Curves:
        spectra = exact_spectra(self.image)
        mean, entropy = np.full((2, self.scene.bands), np.nan)
        mean[self.kept], entropy[self.kept] = spectra.mean(0), band_entropy(spectra)
        return Curves(mean, entropy)

    def select(self, selector: Selector, seed: int = 0, seeds: int = 3, device: str = "cpu") -> BandSelection:
        """The bands that `seed` gives. A method that is random also runs on the following seeds, `seeds` in all."""
        self._check(selector)
        pixels = Pixels.of(self.labels.ids) if self.labels else None
        tried = [seed] if selector.deterministic else list(range(seed, seed + seeds))
        picks = [self._fit(selector, pixels, Context(each, device)) for each in tried]
        chosen, even = picks[0], evenly_spaced(len(self.kept), selector.n_bands)

        def refit(train: Pixels) -> np.ndarray:
            return self._fit(selector, train, Context(seed, device)) if selector.supervised else chosen

        scores = held_out(self.scene, self.sensor, self.labels, refit, even, seed) if self.labels else None
        if self.labels and not scores:
            self.notes.append("There are too few labelled pixels to hold any out, so accuracy is not measured.")
        bands, wavelengths = self.kept[chosen].tolist(), self.scene.wavelengths
        return BandSelection(
            selector.name,
            selector.params,
            bands,
            [float(wavelengths[band]) for band in bands] if wavelengths else None,
            self.curves.entropy[bands].tolist(),
            {"selected": self._redundancy(chosen), "uniform": self._redundancy(even)},
            self._agreement(picks, tried),
            scores,
            list(dict.fromkeys(self.notes)),
        )

    def _check(self, selector: Selector) -> None:
        usable, every = len(self.kept), self.scene.bands
        if selector.n_bands > usable:
            has = f"{every} bands" + (f", of which {usable} are usable" if usable < every else "")
            raise UserError(
                f"{selector.n_bands} bands are asked for, and the cube has {has}. Ask for at most {usable}."
            )
        if problem := selector.problem(Shape(usable, 2)):
            raise UserError(f"{problem}. Choose another method.")
        if selector.supervised and not self.labels:
            raise UserError(f"{selector.name} learns from labels. Give them with --labels, or choose another method.")

    def _fit(self, selector: Selector, train: Pixels | None, context: Context) -> np.ndarray:
        """Places among the usable bands."""
        fresh = type(selector)(**selector.params)
        image, train = self._around(train) if train and selector.supervised else (self.image, None)
        try:
            fresh.fit(image, train, context)
        except Diverged as error:
            raise UserError(f"{selector.name}'s {error}") from None
        return fresh.selected

    def _around(self, pixels: Pixels) -> tuple[Image, Pixels]:
        """An image that holds the labelled pixels, and their places in it."""
        image, given = self.image, len(pixels)
        if is_large(self.scene, self.sensor):
            splits = Windows([Split(pixels, (), pixels)], LABELLED_MARGIN).affordable(self.sensor, 0)
            image, (pixels,) = Windows(splits, LABELLED_MARGIN).pack(self.scene, self.sensor)
            if len(pixels) < given:
                self.notes.append(f"To bound memory, a fit used {len(pixels):,} of its {given:,} labelled pixels.")
        return image, pixels.indexed(np.unique(pixels.labels))

    def _redundancy(self, places: np.ndarray) -> float:
        if len(places) < 2:
            return 0.0
        spectra = standardised(self.image.spectra(25_000)[:, places].astype(np.float64))
        return float(np.abs(spectra.T @ spectra / len(spectra))[np.triu_indices(len(places), 1)].mean())

    def _agreement(self, picks: list[np.ndarray], seeds: list[int]) -> Agreement | None:
        if len(picks) < 2:
            return None
        shared = np.mean([np.isin(one, other).mean() for one, other in combinations(picks, 2)])
        votes = np.bincount(np.concatenate(picks))[picks[0]]
        return Agreement(seeds, float(shared), len(picks[0]) / len(self.kept), votes.tolist())
