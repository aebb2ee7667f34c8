"""The fused scan for processors. Channels are innermost, so A is S × E here."""

import numpy as np
from numba import float32, njit

OPTIONS = {"cache": True, "nogil": True, "fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}


@njit(forceinline=True, **OPTIONS)
def decay(x: float) -> float:
    """exp(x) for x ≤ 0, in a form that vectorises."""
    power = max(x * float32(1.442695041), float32(-60))
    whole = np.floor(power + float32(0.5))
    f = power - whole
    series = float32(0.00967077) + f * float32(0.00133909)
    series = float32(0.24022212) + f * (float32(0.05550357) + f * series)
    series = float32(1) + f * (float32(0.69314719) + f * series)
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@njit(**OPTIONS)
def forward(
    start: int, stop: int, x: np.ndarray, step: np.ndarray, A: np.ndarray, B: np.ndarray, C: np.ndarray, y: np.ndarray
) -> None:
    size, channels = A.shape
    for n in range(start, stop):
        state = np.zeros((size, channels), np.float32)
        for t in range(x.shape[1]):
            y[n, t] = 0
            for s in range(size):
                b, c = B[n, t, s], C[n, t, s]
                for e in range(channels):
                    state[s, e] = decay(step[n, t, e] * A[s, e]) * state[s, e] + step[n, t, e] * x[n, t, e] * b
                    y[n, t, e] += state[s, e] * c


@njit(**OPTIONS)
def backward(
    start: int,
    stop: int,
    x: np.ndarray,
    step: np.ndarray,
    A: np.ndarray,
    B: np.ndarray,
    C: np.ndarray,
    dy: np.ndarray,
    dx: np.ndarray,
    dstep: np.ndarray,
    dA: np.ndarray,
    dB: np.ndarray,
    dC: np.ndarray,
) -> None:
    """Recomputes one state row at a time, which stays in the cache, and walks back through it."""
    size, channels = A.shape
    length = x.shape[1]
    states = np.zeros((length + 1, channels), np.float32)
    decays = np.empty((length, channels), np.float32)
    carry = np.empty(channels, np.float32)
    for n in range(start, stop):
        drive = step[n] * x[n]
        ddrive = np.zeros((length, channels), np.float32)
        dstep[n] = 0
        for s in range(size):
            for t in range(length):
                b = B[n, t, s]
                for e in range(channels):
                    decays[t, e] = decay(step[n, t, e] * A[s, e])
                for e in range(channels):
                    states[t + 1, e] = decays[t, e] * states[t, e] + drive[t, e] * b
            carry[:] = 0
            for t in range(length - 1, -1, -1):
                b, c, db, dc = B[n, t, s], C[n, t, s], float32(0), float32(0)
                for e in range(channels):
                    dstate = carry[e] + dy[n, t, e] * c
                    dc += dy[n, t, e] * states[t + 1, e]
                    db += dstate * drive[t, e]
                    ddrive[t, e] += dstate * b
                    carry[e] = dstate * decays[t, e]
                for e in range(channels):
                    dexponent = carry[e] * states[t, e]
                    dstep[n, t, e] += dexponent * A[s, e]
                    dA[n, s, e] += dexponent * step[n, t, e]
                dB[n, t, s], dC[n, t, s] = db, dc
        dx[n] = ddrive * step[n]
        dstep[n] += ddrive * x[n]
