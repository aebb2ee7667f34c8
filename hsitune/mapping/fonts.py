"""Class names in any script as pictures, whatever fonts the machine has installed."""

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image

LAST_PLAIN = "\u052f"  # up to here lie Latin, Greek and Cyrillic, which one font has and which need no shaping


def lettering(text: str, size: int) -> "Image":
    """One line, black on white. Pillow cannot mix fonts, but matplotlib is slow to start."""
    from PIL import Image, ImageDraw, ImageFont

    height = round(1.6 * size)
    if max(text, default="") > LAST_PLAIN:
        return Image.fromarray(_in_any_script(text, size, height))
    path = str(files("manimgx_fonts") / "NotoSans[wght].ttf")
    font = ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
    line = Image.new("RGB", (int(font.getlength(text)) + 2, height), "white")
    ImageDraw.Draw(line).text((0, height / 2), text, "black", font, "lm")
    return line


def _in_any_script(text: str, size: int, height: int) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(dpi=size)  # an inch is then a letter's size
    canvas = FigureCanvasAgg(figure)
    line = figure.text(0, 0.5, text, va="center", fontsize=72, fontfamily=_families(), parse_math=False)
    figure.set_size_inches((line.get_window_extent().width + 2) / size, (height + 0.5) / size)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


@cache
def _families() -> list[str]:
    """Matplotlib takes each letter from the first of these that has it."""
    from matplotlib.font_manager import FontProperties, fontManager

    families = ["DejaVu Sans"]
    for package in ("manimgx_fonts", "noto_cjk_sans_jp_regular"):  # both hold Google's Noto fonts
        for font in sorted(files(package).iterdir(), key=str):
            if font.name.endswith((".ttf", ".otf")) and "Italic" not in font.name:
                fontManager.addfont(str(font))
                families.append(FontProperties(fname=str(font)).get_name())
    return families
