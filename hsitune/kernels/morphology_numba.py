import numpy as np

from hsitune.kernels.compiling import compiled


@compiled(nogil=True)
def find_winners(
    start: int, stop: int, x: np.ndarray, weights: np.ndarray, taps: np.ndarray, rows: np.ndarray, winners: np.ndarray
) -> None:
    """winners[o, r, i] is the first t at which x[rows[r] + taps[t] + i] + weights[o, t] is largest."""
    length = winners.shape[2]
    best, found = np.empty(length, np.float32), np.empty(length, np.int32)
    for row in range(len(rows)):
        for output in range(start, stop):
            best[:], found[:] = -np.inf, 0
            for tap in range(len(taps)):
                run, weight, number = x[rows[row] + taps[tap] :], weights[output, tap], np.int32(tap)
                for i in range(length):
                    value = run[i] + weight
                    found[i] = max(found[i], number if value > best[i] else np.int32(0))  # no branch: it vectorises
                    best[i] = max(best[i], value)
            winners[output, row] = found
