"""The parts that a page is made of."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hsitune.data.colours import WHITE, Colour
from hsitune.data.labels import from_raster
from hsitune.errors import printable
from hsitune.mapping.fonts import lettering
from hsitune.mapping.legend import beside_legend
from hsitune.report.html.frame import Frame
from hsitune.report.tables import Table

LOGGED_SIDE = 600  # pixels, to which a small picture is enlarged when it stands alone
NAME_SIZE = 11  # of the letters that name its images there

Legend = Sequence[tuple[str, Colour]]


@dataclass(frozen=True)
class Figure:
    name: str  # of its file, with no user's text in it; empty if it is not worth one
    content: str | bytes  # SVG, or a PNG
    caption: str = ""
    legend: Legend = ()  # of a PNG: text on the page, and drawn beside it in its file
    frame: Frame | None = None  # of a picture of the scene

    @property
    def address(self) -> str | None:
        """What an `img` takes, for a PNG."""
        return f"data:image/png;base64,{b64encode(self.content).decode()}" if isinstance(self.content, bytes) else None

    def file(self) -> tuple[str, bytes]:
        """Its name and content, with what the page sets as text drawn in."""
        from PIL import Image

        if isinstance(self.content, str):
            named = self.content.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)
            return f"{self.name}.svg", named.encode()
        boxes = self.frame.boxes if self.frame else []
        if not (self.legend or boxes):
            return f"{self.name}.png", self.content
        whole: Image.Image = Image.open(io.BytesIO(self.content))
        for name, top, left, height, width in boxes:
            room = round(width * whole.width)
            if min(room / 4, height * whole.height / 3) > NAME_SIZE:
                text = lettering(printable(name), NAME_SIZE)
                ending = text.crop((max(0, text.width - room + 2), 0, *text.size))
                whole.paste(ending, (round(left * whole.width), round(top * whole.height)))
        if self.legend:
            whole = beside_legend(np.asarray(whole), [(printable(title), colour) for title, colour in self.legend])
        return f"{self.name}.png", _png(np.asarray(whole))


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    layout: str = "charts"  # or small (charts), matrix, map, scenes, gallery
    tables_first: bool = False


def _png(rgb: np.ndarray) -> bytes:
    from PIL import Image

    Image.fromarray(rgb).save(content := io.BytesIO(), "png", compress_level=3)
    return content.getvalue()


def picture(name: str, rgb: np.ndarray, caption: str, legend: Legend = (), frame: Frame | None = None) -> Figure:
    scale = max(1, LOGGED_SIDE // max(rgb.shape[:2])) if name else 1
    return Figure(name, _png(rgb.repeat(scale, 1).repeat(scale, 0)), caption, legend, frame)


def coloured(ids: np.ndarray, colours: Mapping[int, Colour]) -> np.ndarray:
    """White where an id has no colour, or a pixel no class."""
    found, places = np.unique(ids, return_inverse=True)
    table = [colours.get(int(from_raster(value)), WHITE) if value else WHITE for value in found]
    return np.array(table, np.uint8)[places.reshape(ids.shape)]
