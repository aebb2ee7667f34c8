"""A study's several images: where they lie on the map, and in which set."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hsitune.data.colours import Colour
from hsitune.report.html.section import Figure
from hsitune.report.html.svg import FAINT, INK, LETTER, WIDTH, Drawing, css, shortened
from hsitune.report.tables import Cell, Table
from hsitune.study.preview import Preview

RIM, LINE = 36, 13  # the drawing's margin, and the height of a name
MOST_LISTED = 60
_HALO: dict[str, Any] = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}


def in_place(preview: Preview, colours: Mapping[int, Colour]) -> Iterator[Figure]:
    """Each image's outline on the map, in the colour of the set that has most of its labels."""
    if len(images := [image for image in preview.images if image["outline"]]) < 2:
        return
    outlines = np.array([image["outline"] for image in images]) * (1, -1)
    low, span = outlines.min((0, 1)), np.ptp(outlines, axis=(0, 1))
    outlines = (outlines - low - span / 2) * (WIDTH - 2 * RIM) / span.max() + WIDTH / 2
    drawing, written = Drawing(WIDTH, WIDTH, "The images on the map"), np.empty((0, 2))
    for image, outline in zip(images, outlines, strict=True):
        middle = outline.mean(0)
        outline = middle + (outline - middle) * max(1, 6 / np.ptp(outline, axis=0).max())
        colour = css(colours[image["set"]]) if image["set"] in colours else FAINT
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in outline[[0, 1, 3, 2]])
        drawing.add(
            "polygon", tip=image["name"], points=points, fill=colour, fill_opacity=0.8, stroke=INK, stroke_width=0.4
        )
    for image, (x, y) in zip(images[:MOST_LISTED], outlines.mean(1).tolist(), strict=False):
        name = shortened(image["name"], 16)
        x = min(max(x, half := LETTER * len(name) / 2), WIDTH - half)
        if not (np.abs(written - (x, y)) < (LETTER * len(name), LINE + 2)).all(1).any():
            drawing.text(x, y - LINE, name, **_HALO)
            written = np.vstack([written, (x, y)])
    extent = " × ".join(f"{length:,.6g}" for length in span)
    yield Figure("places", str(drawing), f"Where the images lie, with north up: {extent} units of their CRS")


def listed(preview: Preview, titles: Mapping[int, str]) -> Iterator[Table]:
    if not preview.images:
        return
    rows: list[list[Cell]] = []
    for role in sorted({image["set"] for image in preview.images}, key=lambda role: role or np.inf):
        own = [image for image in preview.images if image["set"] == role]
        names = ", ".join(image["name"] for image in own[:MOST_LISTED]) + ", …" * (len(own) > MOST_LISTED)
        rows.append([titles.get(role, "none"), len(own), sum(image["labelled"] for image in own), names])
    yield Table("The images, by the set that has most of their labels", ["set", "images", "labelled", "names"], rows)
