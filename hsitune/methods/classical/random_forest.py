"""Each tree is grown on its own resample of the training pixels."""

from typing import Any

from hsitune.methods.classical.shared.trees import Forest
from hsitune.methods.parameters import Range
from hsitune.methods.registry import register


@register
class RandomForest(Forest):
    """A random forest."""

    name = "random_forest"
    citation = "Breiman, Machine Learning 45, 2001"
    space = {"band_share": Range(0.03, 0.5, log=True), "leaf_size": [1, 2, 4]}

    def make(self, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(**self.options(seed))
