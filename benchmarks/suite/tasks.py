"""A suite's scenes and tasks.

Each NAME.npz holds `cube`, `valid`, `labels`, and tasks such as `half_0`, in which 1 is given and 2 is scored.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hsitune.training.metrics import confusion_matrix, overall_scores

KINDS = ("half", "points")


@dataclass
class Task:
    file: Path
    kind: str
    draw: int

    @property
    def scene(self) -> str:
        return self.file.stem

    @property
    def name(self) -> str:
        return f"{self.scene}/{self.kind}_{self.draw}"

    @property
    def exists(self) -> bool:
        return f"{self.kind}_{self.draw}" in self._arrays

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        with np.load(self.file) as stored:
            return dict(stored)

    @property
    def cube(self) -> np.ndarray:
        return np.where(self._arrays["valid"][..., None], self._arrays["cube"], np.nan).astype(np.float32)

    @property
    def given(self) -> np.ndarray:
        return self._labels(1)

    @property
    def scored(self) -> np.ndarray:
        return self._labels(2)

    def _labels(self, role: int) -> np.ndarray:
        return self._arrays["labels"].astype(np.int32) * (self._arrays[f"{self.kind}_{self.draw}"] == role)

    def score(self, ids: np.ndarray) -> dict[str, float]:
        """A map's OA and F1, in percent."""
        truth, found = self.scored[self.scored > 0], ids[self.scored > 0].astype(int)
        scores = overall_scores(confusion_matrix(truth, found, max(truth.max(), found.max()) + 1))
        return {name: 100 * scores[name] for name in ("oa", "f1")}


def tasks(folder: Path, draws: list[int], kinds: tuple[str, ...] = KINDS) -> list[Task]:
    every = [Task(file, kind, draw) for file in sorted(folder.glob("*.npz")) for kind in kinds for draw in draws]
    return [task for task in every if task.exists]


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 15) -> float:
    """The expected gap between confidence and accuracy, over bins of equal width."""
    place = np.minimum(confidence * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(place, confidence - correct)).sum() / len(correct))
