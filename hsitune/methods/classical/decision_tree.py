"""CART, without pruning: `depth` and `leaf_size` limit it."""

from typing import Any

from hsitune.methods.classical.shared.trees import Trees
from hsitune.methods.parameters import Range
from hsitune.methods.registry import register


@register
class DecisionTree(Trees):
    """One decision tree."""

    name = "decision_tree"
    citation = "Breiman, Friedman, Olshen and Stone, Classification and Regression Trees, 1984"
    space = {"leaf_size": Range(1, 10), "criterion": ["gini", "entropy"]}

    def make(self, seed: int) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(**self.options(seed))
