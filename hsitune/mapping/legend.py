"""A picture of a map that explains its colours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hsitune.data.colours import Colour
from hsitune.mapping.fonts import lettering

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_ROWS = 30


def beside_legend(picture: np.ndarray, entries: Sequence[tuple[str, Colour]]) -> "Image":
    """The RGB picture as it is, with the legend on its right."""
    from PIL import Image, ImageDraw

    height, width = picture.shape[:2]
    size = max(15, max(height, width) // 86)  # of the letters
    texts = [lettering(label, size) for label, _ in entries]
    columns = -(-len(texts) // MOST_ROWS)
    rows, pitch, across = -(-len(texts) // columns), texts[0].height, 3 * size + max(text.width for text in texts)

    page = Image.new("RGB", (width + size + columns * across, max(height, size + rows * pitch)), "white")
    page.paste(Image.fromarray(picture))
    for place, (text, (_, colour)) in enumerate(zip(texts, entries, strict=True)):
        left, top = width + size + place // rows * across, size // 2 + place % rows * pitch
        swatch = left, top + (pitch - size) // 2, left + 3 * size // 2, top + (pitch + size) // 2
        ImageDraw.Draw(page).rectangle(swatch, tuple(colour), "black")
        page.paste(text, (left + 2 * size, top))
    return page
