"""Where new labels would teach a model most.

Each point in turn is the one that resembles most of the doubtful ground that no label or earlier point resembles
better. A pixel among doubtful neighbours counts for more than a lone one, which is often a mixture that teaches little.
Ground that is like no labelled pixel gets points of its own, since a model can be sure of it and wrong.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter

from hsitune.data.appearance import Appearance
from hsitune.data.fingerprints import fingerprints
from hsitune.data.footprint import values_at
from hsitune.data.scene import Scene
from hsitune.errors import UserError
from hsitune.methods.classifier import squared_distances
from hsitune.pipeline.model import Model, Tile
from hsitune.pipeline.pipeline import Pipeline

SEARCHED = 2**17  # pixels; of a larger scene, random squares that hold about as many
SQUARE, MOST_ROUNDS = 64, 8  # their least side, and how often more are drawn where most are no-data
RIVALS, POOL = 60, (1200, 3000)  # candidates for each point, and the fewest and most in all
SOME = 2000  # pixels that stand for a larger set
VIEWS, FEATURES = 4, 600  # members whose features tell what is alike, and the features that memory allows them
AROUND = 1.5  # pixels: the deviation of the Gaussian over which doubt is shared
APART = 2  # rows or columns within which a second point adds little
FEWEST_STRANGE = 5  # pixels; fewer are glints
STRANGEST = 5  # in steps of unfamiliarity, beyond which a pixel weighs no more
_NONE_LEFT = "No pixel is left to suggest: each is labelled, no-data, or outside --within."


@dataclass(frozen=True, eq=False)
class _Ground:
    """Some pixels, as the model sees them."""

    places: np.ndarray  # pixels × (row, column)
    spectra: np.ndarray
    features: np.ndarray  # of each view, side by side
    probabilities: np.ndarray
    doubt: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[index] for each in fields(self)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


def suggest(
    model: Model,
    scene: Scene,
    count: int,
    labelled: np.ndarray | None = None,
    within: np.ndarray | None = None,
    passed_over: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[np.ndarray, list[str]]:
    """Up to `count` pixels × (row, column), the most useful first, and the reason for each.

    `labelled` and `within` are masks. The model knows its own training pixels. `passed_over` tells which of some
    places were suggested before, and are to count as labelled.
    """
    scene, rng = model.sensor.interpret(scene), np.random.default_rng(len(model.trained_on))
    views, tiles = _views(model), _searched(model, scene, within, rng)
    if not (parts := list(model.over(partial(_seen, model, views), (tile for tile in tiles if tile.wanted.any())))):
        raise UserError(_NONE_LEFT)
    ground, widths = _Ground.joined([part for part, _ in parts]), parts[0][1]
    del parts
    taken = np.isin(fingerprints(ground.spectra), model.trained_on)
    strangeness = _strangeness(model, scene, ground.spectra, taken, labelled, rng)
    if labelled is not None:
        taken |= labelled[tuple(ground.places.T)]
    free = np.flatnonzero(~taken if within is None else ~taken & within[tuple(ground.places.T)])
    strange = free[strangeness[free] > 1]
    quota = min(math.ceil(2 * count * len(strange) / len(ground)), count // 2) if len(strange) >= FEWEST_STRANGE else 0

    size, known = int(np.clip(RIVALS * count, *POOL)), rng.permutation(np.flatnonzero(taken))[:SOME]
    likeness = _Likeness(ground, widths, rng)

    def spread(among: np.ndarray, weights: np.ndarray, count: int, before: list[int]) -> list[int]:
        among = np.setdiff1d(among, before)
        pool = among[np.argsort(-weights[among], kind="stable")[:size]]
        done = passed_over(ground.places[pool]) if passed_over else np.zeros(len(pool), bool)
        pool, covered = pool[~done], np.r_[known, before, pool[done]].astype(int)
        if not (count := min(count, len(pool))):
            return []
        alike, cover = likeness(ground[pool], ground[covered], count)
        return pool[_herded(alike, cover, weights[pool], ground.places[pool], count)].tolist()

    odd = spread(strange, strangeness.clip(0, STRANGEST), quota, [])
    unsure = spread(free, ground.doubt, count - len(odd), odd)
    if not odd + unsure:
        raise UserError(_NONE_LEFT)
    turns = {pixel: (place + 0.5) / len(own) for own in (unsure, odd) for place, pixel in enumerate(own)}
    order = sorted(turns, key=turns.__getitem__)
    return ground.places[order], [_reason(model, ground.probabilities[pixel], pixel in odd) for pixel in order]


def _searched(model: Model, scene: Scene, within: np.ndarray | None, rng: np.random.Generator) -> Iterator[Tile]:
    if math.prod(scene.size) <= SEARCHED:
        yield from model.tiles(scene)
        return
    side = max(SQUARE, model.window)
    squares, found = model.windows(scene, within, side), 0
    rounds = np.array_split(rng.permutation(len(squares)), 1 + len(squares) * side**2 // SEARCHED)
    for chosen in rounds[:MOST_ROUNDS]:
        where = np.zeros(scene.size, bool)
        for square in chosen:
            where[squares[square]] = True
        for tile in model.tiles(scene, where, side):
            found += int(tile.wanted.sum())
            yield tile
        if found > SEARCHED / 2:
            return


def _views(model: Model) -> list[Pipeline]:
    """The weightiest members that reduce or filter in different ways."""
    kinds: dict[tuple[str, str], Pipeline] = {}
    for member in model.members:
        kinds.setdefault((member.reduce.name, member.filter.name), member)
    return list(kinds.values())[:VIEWS]


def _seen(model: Model, views: list[Pipeline], tile: Tile) -> tuple[_Ground, list[int]]:
    """Its wanted pixels, and how many features each view gives."""
    pixels, probabilities = tile.pixels, model.classify(tile)
    features = [view.reduce.apply(tile.image).sheetwise(view.filter.apply).channels(*pixels) for view in views]
    features = features[: max(1, int(np.sum(np.cumsum([own.shape[1] for own in features]) <= FEATURES)))]
    second, first = np.sort(probabilities)[:, -2:].T
    doubt = np.zeros(tile.wanted.shape)
    doubt[tile.wanted] = 1 - first + second + 1e-6
    doubt *= gaussian_filter(doubt, AROUND)
    places = np.argwhere(tile.wanted) + np.array([tile.rows.start, tile.columns.start])
    ground = _Ground(places, tile.image.values[pixels], np.hstack(features), probabilities, doubt[tile.wanted])
    return ground, [own.shape[1] for own in features]


def _strangeness(
    model: Model,
    scene: Scene,
    spectra: np.ndarray,
    trained: np.ndarray,
    labelled: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Above 1, a pixel is unlike every label; or, where most labels are elsewhere, unlike the training scenes."""
    known, count = rng.permutation(spectra[trained])[:SOME], int(trained.sum())
    if labelled is not None and len(places := np.argwhere(labelled)) > count:
        some = rng.permutation(places)[:SOME]
        known, count = values_at(lambda *window: model.sensor.read(scene, *window).values, some), len(places)
    appearance = (Appearance.of(known) if 2 * count >= len(model.trained_on) and count else None) or model.appearance
    return appearance.unfamiliarity(spectra) if appearance else np.zeros(len(spectra))


class _Likeness:
    """From 0 to 1, by the features and the probabilities."""

    def __init__(self, ground: _Ground, widths: list[int], rng: np.random.Generator) -> None:
        sample = ground.features[rng.permutation(len(ground))[:SOME]].astype(np.float64)
        self.centre, deviations = sample.mean(0), sample.std(0) + 1e-30
        # Each view counts alike. Its strong features lead, but do not drown the others.
        views = np.split(deviations, np.cumsum(widths)[:-1])
        self.scale = np.concatenate([np.sqrt(own * own.sum() * len(views)) for own in views])

    def __call__(self, pool: _Ground, covered: _Ground, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Of each pair in the pool, and of each to its nearest covered pixel. It reaches over a `count`th of it."""
        ours, theirs = (
            np.c_[(each.features - self.centre) / self.scale, np.sqrt(each.probabilities) / 2]
            for each in (pool, covered)
        )
        squares, nearest = squared_distances(ours, ours), squared_distances(ours, theirs).min(1, initial=np.inf)
        reach = np.median(np.quantile(squares, 1 / count, axis=1)) + 1e-12
        return np.exp(-squares / reach), np.exp(-nearest / reach)


def _herded(alike: np.ndarray, cover: np.ndarray, weights: np.ndarray, places: np.ndarray, count: int) -> list[int]:
    """Greedy facility location: each pick adds most to the weighted sum of every pixel's best likeness to a pick."""
    gains, picks = (alike - cover).clip(0) @ weights, []
    penalties = np.zeros(len(gains))
    for _ in range(count):
        picks.append(pick := int(np.argmax(gains - penalties)))
        penalties[np.abs(places - places[pick]).max(1) <= APART] += len(gains) * weights.max()
        penalties[pick] = np.inf
        own = np.flatnonzero(alike[pick] > cover)
        gains -= weights[own] @ (alike[own].clip(cover[own, None], alike[pick, own, None]) - cover[own, None])
        cover = np.maximum(cover, alike[pick])
    return picks


def _reason(model: Model, probabilities: np.ndarray, strange: bool) -> str:
    first, second = (
        f"{model.names.get(model.classes[place]) or f'class {model.classes[place]}'} ({probabilities[place]:.0%})"
        for place in np.argsort(-probabilities, kind="stable")[:2]
    )
    return f"Resembles no class; mapped as {first}" if strange else f"Uncertain between {first} and {second}"
