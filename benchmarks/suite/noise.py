"""Tasks in which nothing can be learned: the cube is noise, and no label says anything of its neighbours'."""

from pathlib import Path

import numpy as np

SIDE, BANDS, CLASSES, FIELD, POINTS = 120, 60, 4, 12, 25


def write_noise(folder: Path, draws: list[int]) -> None:
    """Two scenes in a suite's form. Chance is 25%."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)

    def spread(cells: np.ndarray) -> np.ndarray:
        return np.kron(cells.reshape(SIDE // FIELD, -1), np.ones((FIELD, FIELD), int))

    count, inside = (SIDE // FIELD) ** 2, (np.indices((SIDE, SIDE)) % FIELD > 0).all(0)
    fields = inside * spread(rng.permutation(count) % CLASSES + 1)
    halves = {f"half_{draw}": inside * spread(rng.permutation(count) % 2 + 1) for draw in draws}
    pixels, points = rng.integers(1, CLASSES + 1, (SIDE, SIDE)), {}
    for draw in draws:
        points[f"points_{draw}"] = roles = np.full((SIDE, SIDE), 2)
        for label in range(1, CLASSES + 1):
            roles.flat[rng.choice(np.flatnonzero(pixels == label), POINTS, replace=False)] = 1
    for name, labels, roles in (("fields", fields, halves), ("points", pixels, points)):
        cube = rng.normal(1, 0.2, (SIDE, SIDE, BANDS)).astype(np.float32)
        np.savez(
            folder / f"noise_under_{name}.npz", cube=cube, valid=np.ones((SIDE, SIDE), bool), labels=labels, **roles
        )
