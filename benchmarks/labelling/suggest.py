"""OA after each round of suggested labels, and after 200 random ones, on the pixels that neither side labelled."""

import numpy as np

from benchmarks.labelling.bench import Bench
from hsitune.labelling.suggest import suggest

ROUND, ROUNDS, RANDOM, REPEATS = 20, 5, 200, 3
HEADINGS = ["Start", f"+{RANDOM} random", *(f"+{ROUND * turn}" for turn in range(1, ROUNDS + 1))]


def measure(bench: Bench, rng: np.random.Generator) -> list[float]:
    truth, given = bench.truth, bench.tasks["points"].given * bench.survey.valid
    added, (model, start) = np.zeros_like(given), bench.mapped(given)
    maps = [start]
    for _ in range(ROUNDS):
        places = tuple(suggest(model, bench.scene, ROUND, within=truth > 0)[0].T)
        added[places] = truth[places]
        model, found = bench.mapped(given + added, added > 0)
        maps.append(found)

    scores = []
    for _ in range(REPEATS):
        more = given.copy()
        chosen = rng.choice(np.flatnonzero((truth > 0) & (given == 0)), RANDOM, replace=False)
        more.flat[chosen] = truth.flat[chosen]
        scored = (truth > 0) & (more == 0) & (added == 0)
        scores.append([np.mean((ids == truth)[scored]) for ids in (start, bench.mapped(more)[1], *maps[1:])])
    return (100 * np.mean(scores, 0)).tolist()
