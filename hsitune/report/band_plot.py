"""Chosen bands over a scene's mean spectrum and entropy curve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def band_gaps(centres: np.ndarray) -> np.ndarray:
    """The bands before which a curve breaks, as others were cut from the file itself."""
    steps = np.abs(np.diff(centres))
    return np.flatnonzero(steps > 3 * np.median(steps)) + 1 if len(steps) else np.empty(0, int)


def band_figure(
    bands: Sequence[int], mean: np.ndarray, entropy: np.ndarray, wavelengths: Sequence[float] | None = None
) -> "Figure":
    """The curves cover all the file's bands, with NaN at those left out. `BandStudy(scene).curves` gives both."""
    from matplotlib.figure import Figure

    x, picked = np.asarray(wavelengths or range(len(mean)), float), list(bands)
    gaps = band_gaps(x)
    figure = Figure(figsize=(9, 5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    for axes, curve, label in ((top, mean, "mean value"), (bottom, entropy, "entropy (nats)")):
        axes.plot(np.insert(x, gaps, np.nan), np.insert(curve, gaps, np.nan), color="0.25", linewidth=1)
        axes.vlines(x[picked], 0, 1, transform=axes.get_xaxis_transform(), color="tab:red", alpha=0.3, linewidth=1)
        axes.plot(x[picked], curve[picked], "o", color="tab:red", markersize=4)
        axes.set_ylabel(label)
    bottom.set_xlabel("wavelength (nm)" if wavelengths else "band")
    if len(picked) <= 40:
        numbers = top.secondary_xaxis("top")
        numbers.set_xticks(x[picked], list(map(str, picked)), rotation=90, fontsize=7)
        numbers.set_xlabel("chosen bands")
    return figure
