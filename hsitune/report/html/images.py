"""A study's several images: named in its pictures, and where they lie on the map."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hsitune.data.colours import Colour
from hsitune.report.html.section import Figure
from hsitune.report.html.svg import FAINT, INK, LETTER, Drawing, css, shortened
from hsitune.report.tables import Cell, Table
from hsitune.study.preview import Preview, preview_stride

SIDE, RIM = 530, 36  # of a drawing
SMALL = 11  # the size of names
MOST_LISTED = 60
_HALO: dict[str, Any] = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke", "font_size": SMALL}


def named(figure: Figure, preview: Preview) -> Figure:
    """A picture of the scene, with its images outlined. Each has its name, if only as a tip."""
    if not preview.images:
        return figure
    stride = preview_stride((preview.shape[0], preview.shape[1]))
    height, width = np.multiply(preview.labels.shape, stride * (scale := SIDE / preview.labels.shape[1] / stride))
    drawing, taken = Drawing(width, height, figure.caption), set()
    drawing.add("image", href=figure.address, width=width, height=height, style="image-rendering: pixelated")
    for image in preview.images:
        top, left, down, across = (scale * value for value in image["box"])
        edge = INK if across > 2 * SMALL else "none"
        drawing.add(
            "rect",
            tip=image["name"],
            x=left,
            y=top,
            width=across,
            height=down,
            fill="transparent",
            stroke=edge,
            stroke_width=0.4,
        )
        if (room := int(across / (LETTER * SMALL / 12))) >= 6 and down > 2 * SMALL and (top, left) not in taken:
            name = image["name"] if len(image["name"]) <= room else "…" + image["name"][1 - room :]
            drawing.text(left + 2, top + SMALL * 0.7, name, "start", **_HALO)
            taken.add((top, left))
    return replace(figure, content=str(drawing))


def in_place(preview: Preview, colours: Mapping[int, Colour]) -> Iterator[Figure]:
    """Each image's outline on the map, in the colour of the set that has most of its labels."""
    if len(images := [image for image in preview.images if image["outline"]]) < 2:
        return
    outlines = np.array([image["outline"] for image in images]) * (1, -1)
    low, span = outlines.min((0, 1)), np.ptp(outlines, axis=(0, 1))
    outlines = (outlines - low - span / 2) * (SIDE - 2 * RIM) / span.max() + SIDE / 2
    drawing, written = Drawing(SIDE, SIDE, "The images on the map"), np.empty((0, 2))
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
        if not (np.abs(written - (x, y)) < (LETTER * len(name), SMALL + 2)).all(1).any():
            drawing.text(x, y - SMALL, name, **_HALO)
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
