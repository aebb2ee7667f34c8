"""What earlier work settles about a plan's labels."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hsitune.data.footprint import Footprint
from hsitune.data.scene import Scene
from hsitune.data.survey import Survey
from hsitune.pipeline.pipeline import Params
from hsitune.spec.schema import Spec


@dataclass(frozen=True, eq=False)
class Past:
    """Its arrays have an entry for each labelled pixel, row by row."""

    suggested: np.ndarray
    seen: np.ndarray  # by the study of `search.start_from`
    kept: np.ndarray | None = None  # the sides that an earlier split under this name gave them
    starts: list[Params] = field(default_factory=list)  # that study's best settings
    behind: list[Footprint] = field(default_factory=list)  # the labels that those were chosen on

    @property
    def unscored(self) -> np.ndarray:
        return self.suggested | self.seen


# It is given the scene with the labels in use.
Recall = Callable[[Spec, Scene, Survey], Past]


def no_history(spec: Spec, scene: Scene, survey: Survey) -> Past:
    """Only what the label files say."""
    assert scene.labels is not None
    labelled, marks = scene.labels.ids != 0, scene.labels.suggested
    none = np.zeros(np.count_nonzero(labelled), bool)
    return Past(none if marks is None else marks[labelled], none)
