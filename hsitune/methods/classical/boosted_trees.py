from typing import Any

from hsitune.methods.classical.base import Estimator
from hsitune.methods.parameters import Range, param
from hsitune.methods.registry import register


@register
class BoostedTrees(Estimator):
    """Gradient-boosted trees on binned bands."""

    name = "boosted_trees"
    citation = "Friedman, Annals of Statistics 29(5), 2001; Ke et al., LightGBM, NIPS 2017"
    rounds: int = param(30, "trees for each class", low=1)
    rate: float = param(0.2, "weight of each tree", positive=True, high=1)
    leaves: int = param(8, "most leaves in a tree", low=2)
    band_share: float = param(0.3, "share of the bands tried at a split", positive=True, high=1)
    space = {"rounds": Range(15, 100, log=True), "rate": Range(0.05, 0.4, log=True), "leaves": [4, 8, 16]}

    def make(self, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        return HistGradientBoostingClassifier(
            learning_rate=self.rate,
            max_iter=self.rounds,
            max_leaf_nodes=self.leaves,
            min_samples_leaf=3,
            l2_regularization=1.0,
            max_features=self.band_share,
            max_bins=32,
            early_stopping=False,
            random_state=seed,
        )
