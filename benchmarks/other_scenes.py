"""What a model refuses, and what --adapt wins back, on a suite's scenes.

python -m benchmarks.other_scenes SUITE [--draw 0] [--dates 3] [--strength 1] [--cache FOLDER]
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.suite.tasks import Task, tasks
from hsitune.data.admission import Remedies, admit
from hsitune.data.image import Pixels
from hsitune.data.scene import Scene
from hsitune.data.survey import Survey, survey
from hsitune.data.training_set import TrainingSet
from hsitune.errors import UserError
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.model import Model
from hsitune.search.auto.portfolio import MOST_PIXELS, stage
from hsitune.training.context import Context

ROOT = {"scaling": "root"}
SETTINGS = [  # like those that `auto` starts from
    stage("reduce", "normalised", n_bands=12) | stage("model", "logistic", C=100.0, iterations=100, **ROOT),
    stage("reduce", "mixed", n_bands=18)
    | stage("filter", "edge_preserving", radius=7, contrast=1.2, guides=10)
    | stage("model", "shrunken_lda", shrinkage=0.1, **ROOT),
    stage("reduce", "mnf", n_bands=48)
    | stage("filter", "edge_preserving", radius=3, contrast=1.5)
    | stage("model", "kernel_ridge", gamma=0.3, alpha=0.01, most_pixels=MOST_PIXELS, **ROOT),
]
FACTORS = (1e-4, 0.01, 0.1, 10, 100, 1e4)
CROPS = (8, 20, 40)
Window = tuple[slice, slice]


def halves(size: tuple[int, ...]) -> list[tuple[Window, Window]]:
    """Each half of a scene with the other one: left, right, top, bottom."""
    rows, columns = size[0] // 2, size[1] // 2
    pairs = [(np.s_[:, :columns], np.s_[:, columns:]), (np.s_[:rows, :], np.s_[rows:, :])]
    return [pair[::way] for pair in pairs for way in (1, -1)]


def fitted(cube: np.ndarray, labels: np.ndarray, file: Path) -> Model:
    if not file.exists():
        from hsitune.pipeline.validation import refit

        found, pixels, cache = survey(scene := Scene(cube)), Pixels.of(labels), Cache()
        classes = np.unique(pixels.labels)
        data = TrainingSet(found.sensor.read(scene), found.digest, pixels.indexed(classes), classes, ())
        members = [refit(params, 1, data, Context(), cache) for params in SETTINGS]
        Model(found.sensor, tuple(classes.tolist()), members, appearance=found.appearance).save(file)
    return Model.from_archive(file)


def unfamiliar(known: Survey, cube: np.ndarray) -> float | None:
    """None if it is refused."""
    with suppress(UserError):
        return admit(known.sensor, known.appearance, Scene(cube), Remedies()).unfamiliar or 0
    return None


def crops(cube: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    """A grid of up to 3 × 3 squares of each size, and each class's pixels alone."""
    for side in CROPS:
        tops, lefts = (np.unique(np.linspace(0, max(0, length - side), 3, dtype=int)) for length in labels.shape)
        yield from (cube[top : top + side, left : left + side] for top in tops for left in lefts)
    yield from (cube[labels == label][None] for label in np.unique(labels[labels > 0]))


def refusals(task: Task) -> list[str]:
    cube, labels, whole = task.cube, task.given + task.scored, np.s_[:, :]
    rescaled, others, cropped = [], [], []
    for trained, other in ((whole, whole), *halves(cube.shape)):
        known = survey(Scene(cube[trained]))
        rescaled += [unfamiliar(known, cube[other] * np.float32(factor)) for factor in FACTORS]
        others.append(unfamiliar(known, cube[other]))
        cropped += [unfamiliar(known, crop) for crop in crops(cube[other], labels[other])]
    shares = [share for share in others[1:] if share is not None]
    counts = (f"{found.count(None)} of {len(found)}" for found in (rescaled, others[1:], cropped))
    return [*counts, f"{others[0]:.1%}", f"{min(shares):.0%} to {max(shares):.0%}"]


def another_date(cube: np.ndarray, seed: int, strength: float) -> np.ndarray:
    rng, along = np.random.default_rng(seed), np.linspace(0, 1, cube.shape[2])
    ripple = np.sin(2 * np.pi * (rng.uniform(0.4, 1.2) * along + rng.random()))
    gain = rng.uniform(0.75, 1.25) ** strength * (1 + 0.12 * strength * ripple)
    haze = strength * rng.uniform(0.1, 0.3) * np.nanmean(cube) * np.exp(-rng.uniform(2, 6) * along)
    return (cube * gain + haze).astype(np.float32)


def accuracy(model: Model, cube: np.ndarray, truth: np.ndarray, adapt: bool) -> float:
    scene, right = model.admit(cube, adapt=adapt, force=True).scene, []
    for tile in model.tiles(scene, np.isin(truth, model.classes)):
        right.append(model.ids(model.classify(tile)) == truth[tile.rows, tile.columns][tile.wanted])
    return 100 * float(np.concatenate(right).mean())


def adaptation(task: Task, cache: Path, dates: int, strength: float) -> Iterator[np.ndarray]:
    """For each of three grounds: OA as it is, and adapted; and on other dates as it is, and adapted."""
    cube, labels, (left, right) = task.cube, task.given + task.scored, halves(task.cube.shape)[0]
    model = fitted(cube, task.given, cache / f"{task.scene}-{task.draw}.hsimodel")
    # The aircraft of one scene lie in one half, which is then the one to train on.
    left, right = sorted((left, right), key=lambda half: len(np.unique(labels[half][labels[half] > 0])) < 2)
    cut = fitted(cube[left], labels[left], cache / f"{task.scene}-cut.hsimodel")
    for used, part, truth in ((model, np.s_[:, :], task.scored), (model, right, task.scored), (cut, right, labels)):
        later = [another_date(cube, 100 * task.draw + date, strength)[part] for date in range(dates)]
        yield np.array(
            [
                np.mean([accuracy(used, each, truth[part], adapt) for each in cubes])
                for cubes in ([cube[part]], later)
                for adapt in (False, True)
            ]
        )


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_scores(name: str, scores: np.ndarray) -> None:
    cells = []
    for plain, adapted, hazy, corrected in scores:
        won = f" ({(corrected - hazy) / (plain - hazy):.0%})" if plain - hazy >= 1 else ""
        cells += [f"{plain:.1f} → {adapted:.1f}", f"{hazy:.1f} → {corrected:.1f}{won}"]
    print_row(name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--draw", type=int, default=0)
    parser.add_argument("--dates", type=int, default=3)
    parser.add_argument("--strength", type=float, default=1)
    parser.add_argument("--cache", type=Path, default=Path("other-scenes-cache"))
    parser.add_argument("--only", choices=("refusals", "adaptation"))
    options = parser.parse_args()
    chosen = tasks(options.suite, [options.draw], ("half",))
    if options.only != "adaptation":
        print_row("Scene", "Other units refused", "Other halves refused", "Crops refused", "Itself", "Other halves")
        for task in chosen:
            print_row(task.scene, *refusals(task))
    if options.only != "refusals":
        print_row("Scene", *(f"{ground}, {date}" for ground in ("All", "Half", "New") for date in ("same", "hazy")))
        scores = []
        for task in chosen:
            scores.append(np.array(list(adaptation(task, options.cache, options.dates, options.strength))))
            print_scores(task.scene, scores[-1])
        print_scores("Mean", np.mean(scores, 0))


if __name__ == "__main__":
    main()
