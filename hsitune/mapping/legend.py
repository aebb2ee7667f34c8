"""A picture of a map that explains its colours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hsitune.data.colours import Colour
from hsitune.mapping.fonts import font_families

if TYPE_CHECKING:
    from PIL.Image import Image


def beside_legend(picture: np.ndarray, entries: Sequence[tuple[str, Colour]]) -> "Image":
    """The RGB picture as it is, with the legend on its right."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch
    from PIL import Image

    height, width = picture.shape[:2]
    figure = Figure(dpi=max(110, max(height, width) // 12))
    canvas = FigureCanvasAgg(figure)
    patches = [Patch(facecolor=f"#{bytes(rgb).hex()}", edgecolor="black", linewidth=0.5) for _, rgb in entries]
    key = figure.legend(patches, [""] * len(entries), loc="upper left", frameon=False, ncols=-(-len(entries) // 30))
    for text, (label, _) in zip(key.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False, fontfamily=font_families())
    figure.set_size_inches(*(np.divide(key.get_window_extent().size, figure.dpi) + 0.2))
    canvas.draw()
    drawn = Image.fromarray(np.asarray(canvas.buffer_rgba()))

    page = Image.new("RGB", (width + drawn.width, max(height, drawn.height)), "white")
    page.paste(Image.fromarray(picture))
    page.paste(drawn, (width, 0))
    return page
