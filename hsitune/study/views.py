"""What a study keeps to draw a finalist: its small map, how sure that is, and where it was wrong."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.labels import to_raster
from hsitune.files import write_whole
from hsitune.pipeline.model import Model
from hsitune.study.preview import finalist_file, preview_stride
from hsitune.study.result import Finalist

RIGHT, PARTLY_WRONG, WRONG = 1, 2, 3
SUFFIXES = {"ids": ".npy", "confidence": "-confidence.npy", "verdicts": "-verdicts.npy"}


@dataclass(frozen=True, eq=False)
class Views:
    """Rasters at `preview_stride`, which hold 0 where they say nothing. Format 1 kept only the first."""

    ids: np.ndarray | None = None
    confidence: np.ndarray | None = None  # the mapped class's probability, in percent
    verdicts: np.ndarray | None = None

    @classmethod
    def read(cls, folder: Path, finalist: Finalist) -> Self:
        files = {name: finalist_file(folder, finalist, suffix) for name, suffix in SUFFIXES.items()}
        return cls(**{name: np.load(path) for name, path in files.items() if path.exists()})

    def save(self, folder: Path, finalist: Finalist) -> None:
        """Those that it has."""
        for name, raster in vars(self).items():
            if raster is not None:
                np.save(content := io.BytesIO(), raster)
                write_whole(finalist_file(folder, finalist, SUFFIXES[name]), content.getvalue())


def laid_out(model: Model, shown: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ids and confidence, from the probabilities of the cells that a mask marks."""
    ids, confidence = np.zeros(shown.shape, np.int32), np.zeros(shown.shape, np.uint8)
    ids[shown], confidence[shown] = to_raster(model.ids(probabilities)), (100 * probabilities.max(1)).clip(1, 100)
    return ids, confidence


def verdicts(size: tuple[int, int], scored: Pixels, predicted: np.ndarray) -> np.ndarray:
    """Every scored pixel counts in its cell, so that no error is thinned away. `predicted` may end early."""
    stride, scored = preview_stride(size), scored[np.arange(len(predicted))]
    right, wrong = np.zeros((2, -(-size[0] // stride), -(-size[1] // stride)), bool)
    for cells, pixels in ((right, scored[scored.labels == predicted]), (wrong, scored[scored.labels != predicted])):
        cells[pixels.rows // stride, pixels.columns // stride] = True
    return np.select([right & wrong, wrong, right], [PARTLY_WRONG, WRONG, RIGHT]).astype(np.uint8)
