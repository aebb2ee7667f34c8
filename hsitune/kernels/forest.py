"""The vote of decision trees whose nodes lie in shared arrays."""

import numpy as np

from hsitune.kernels.compiling import compiled

# Pixels that go down a tree side by side: their steps are independent, so the processor overlaps them.
LANES = 16


@compiled(nogil=True)
def vote(
    features: np.ndarray,
    roots: np.ndarray,
    bands: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Pixels × classes: the mean, over trees, of the class shares in the leaf that a pixel reaches.

    A pixel above its node's threshold goes to the second child. The leaves come first, each its own child, and
    `shares` has a row for each.
    """
    totals = np.zeros((len(features), shares.shape[1]), np.float32)
    nodes = np.empty(LANES, np.uint32)
    for start in range(0, len(features), LANES):
        block = features[start : start + LANES]
        for root in roots:
            nodes[:] = highest = root
            while highest >= len(shares):
                highest = np.uint32(0)
                for lane in range(len(block)):
                    node = nodes[lane]
                    nodes[lane] = node = children[node, np.uint8(block[lane, bands[node]] > thresholds[node])]
                    highest = max(highest, node)
            for lane in range(len(block)):
                total, leaf = totals[start + lane], shares[nodes[lane]]
                for label in range(len(leaf)):
                    total[label] += leaf[label]
    return totals / np.float32(len(roots))
