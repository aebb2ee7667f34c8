"""Each tree sees every training pixel, and chooses among thresholds drawn at random."""

from typing import Any

from hsitune.methods.classical.shared.trees import Forest
from hsitune.methods.parameters import Range
from hsitune.methods.registry import register


@register
class ExtraTrees(Forest):
    """A forest of extremely randomised trees."""

    name = "extra_trees"
    citation = "Geurts, Ernst and Wehenkel, Machine Learning 63, 2006"
    space = {"band_share": Range(0.05, 1.0, log=True), "leaf_size": [1, 2, 4]}

    def make(self, seed: int) -> Any:
        from sklearn.ensemble import ExtraTreesClassifier

        return ExtraTreesClassifier(**self.options(seed))
