"""Decision trees and forests. scikit-learn grows them; they are kept as flat arrays, which load and predict faster."""

from typing import Any

import numpy as np

from hsitune.methods.classical.base import Estimator
from hsitune.methods.parameters import param


class Trees(Estimator):
    depth: int = param(0, "most splits from root to leaf; 0 for no limit", low=0)
    leaf_size: int = param(1, "fewest training pixels in a leaf", low=1)
    criterion: str = param("gini", choices=("gini", "entropy"))

    def options(self, seed: int) -> dict[str, Any]:
        """The parameters under scikit-learn's names."""
        return {
            "max_depth": self.depth or None,
            "min_samples_leaf": self.leaf_size,
            "criterion": self.criterion,
            "random_state": seed,
        }

    def keep(self, estimator: Any) -> None:
        trees = [member.tree_ for member in getattr(estimator, "estimators_", [estimator])]
        counts = [tree.node_count for tree in trees]
        roots = np.cumsum(counts) - counts
        children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
        leaf = children[:, 0] < 0
        children = np.where(leaf[:, None], np.arange(len(leaf))[:, None], children + np.repeat(roots, counts)[:, None])
        order = np.argsort(~leaf, kind="stable")
        place = np.argsort(order).astype(np.uint32)
        self.roots_, self.children_ = place[roots], place[children[order]]
        self.bands_ = np.concatenate([tree.feature for tree in trees])[order].clip(0).astype(np.uint32)
        self.thresholds_ = np.concatenate([tree.threshold for tree in trees])[order]
        self.shares_ = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees], dtype=np.float32)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        from hsitune.kernels.forest import vote

        pixels = np.ascontiguousarray(features, np.float32)
        return vote(pixels, self.roots_, self.bands_, self.thresholds_, self.children_, self.shares_)


class Forest(Trees):
    trees: int = param(100, low=1)
    band_share: float = param(0.0, "share of the bands tried at a split; 0 for their count's root", low=0, high=1)

    def options(self, seed: int) -> dict[str, Any]:
        return super().options(seed) | {"n_estimators": self.trees, "max_features": self.band_share or "sqrt"}
