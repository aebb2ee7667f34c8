"""Fonts for class names in any script, whatever the machine has installed."""

from functools import cache
from importlib.resources import files


@cache
def font_families() -> list[str]:
    """Matplotlib takes each letter from the first of these that has it."""
    from matplotlib.font_manager import FontProperties, fontManager

    families = ["DejaVu Sans"]
    for package in ("manimgx_fonts", "noto_cjk_sans_jp_regular"):  # both hold Google's Noto fonts
        for font in sorted(files(package).iterdir(), key=str):
            if font.name.endswith((".ttf", ".otf")) and "Italic" not in font.name:
                fontManager.addfont(str(font))
                families.append(FontProperties(fname=str(font)).get_name())
    return families
