"""The parts that a page is made of."""

import io
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from hsitune.data.colours import WHITE, Colour
from hsitune.data.labels import from_raster
from hsitune.errors import printable
from hsitune.mapping.legend import beside_legend
from hsitune.report.tables import Table

LOGGED_SIDE = 600  # pixels, to which a small picture is enlarged when it stands alone


@dataclass(frozen=True)
class Figure:
    name: str  # of its file, with no user's text in it; empty if it is not worth one
    content: str | bytes  # SVG, or a PNG
    caption: str = ""

    @property
    def address(self) -> str | None:
        """What an `img` takes, for a PNG."""
        return f"data:image/png;base64,{b64encode(self.content).decode()}" if isinstance(self.content, bytes) else None

    def file(self) -> tuple[str, bytes]:
        if isinstance(self.content, bytes):
            return f"{self.name}.png", self.content
        return f"{self.name}.svg", self.content.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1).encode()


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    legend: list[tuple[str, Colour]] = field(default_factory=list)
    layout: str = "charts"  # or scenes, gallery
    tables_first: bool = False


def picture(name: str, rgb: np.ndarray, caption: str) -> Figure:
    from PIL import Image

    scale = max(1, LOGGED_SIDE // max(rgb.shape[:2])) if name else 1
    Image.fromarray(rgb.repeat(scale, 0).repeat(scale, 1)).save(content := io.BytesIO(), "png", compress_level=3)
    return Figure(name, content.getvalue(), caption)


def with_legend(png: bytes, legend: list[tuple[str, Colour]]) -> bytes:
    from PIL import Image

    entries = [(printable(title), colour) for title, colour in legend]
    beside_legend(np.asarray(Image.open(io.BytesIO(png))), entries).save(content := io.BytesIO(), "png")
    return content.getvalue()


def coloured(ids: np.ndarray, colours: Mapping[int, Colour]) -> np.ndarray:
    """White where an id has no colour, or a pixel no class."""
    found, places = np.unique(ids, return_inverse=True)
    table = [colours.get(int(from_raster(value)), WHITE) if value else WHITE for value in found]
    return np.array(table, np.uint8)[places.reshape(ids.shape)]
