"""Small charts as SVG. Importing matplotlib alone would take longer than drawing a whole report so."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from hsitune.data.colours import PALETTE, Colour
from hsitune.report.html.record import is_numeric, spans_decades

INK, FAINT = "#222", "#e4e4e4"
WIDTH = 350  # of a drawing, which is what a phone has. The page enlarges it
LETTER = 7.4  # the usual width of one, in pixels
# Outlines from a mark's centre. Shapes and dashes tell series apart without their colours.
MARKS = (
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m-2.7-2.7h5.4v5.4h-5.4z",
    "m0-3.8l3.6 6.4h-7.2z",
    "m0-4l4 4-4 4-4-4z",
    "m0 3.8l3.6-6.4h-7.2z",
)
KEY = 42  # letters of a series' label
RING = -1  # the style of a mark that goes around another
DASHES = ("none", "7 3", "2 3")
_LEGIBLE = [f"#{code}" for code in PALETTE if code not in ("F0E442", "99DDFF")]  # as thin lines on white


def css(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def shortened(text: object, most: int) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= most else line[: most - 1] + "…"


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on, in any decade, that reaches it."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)


def _runs(places: Sequence[tuple[float, float]]) -> list[list[tuple[float, float]]]:
    """The stretches between NaNs."""
    return [list(run) for finite, run in groupby(places, lambda place: math.isfinite(place[1])) if finite]


def _path(places: Sequence[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in places) + "h1" * (len(places) == 1)


class Drawing:
    """Text goes in through ElementTree, which escapes it."""

    def __init__(self, width: float, height: float, title: str) -> None:
        size = {"viewBox": f"0 0 {width:.0f} {height:.0f}", "width": f"{width:.0f}", "height": f"{height:.0f}"}
        style = {"font-family": "system-ui, sans-serif", "font-size": "12", "fill": INK}
        self.root = Element("svg", size | style | {"role": "img", "aria-label": title})
        self.add("rect", width="100%", height="100%", fill="white")

    def add(self, tag: str, text: str | None = None, tip: str = "", **attributes: Any) -> None:
        written = {
            key.replace("_", "-"): f"{v:.1f}" if isinstance(v, float) else str(v) for key, v in attributes.items()
        }
        element = SubElement(self.root, tag, written)
        element.text = text
        if tip:
            SubElement(element, "title").text = tip

    def text(self, x: float, y: float, text: str, anchor: str = "middle", turn: int = 0, **style: Any) -> None:
        turned = {"transform": f"rotate({turn} {x:.1f} {y:.1f})"} if turn else {}
        self.add("text", text, x=x, y=y, dy=".35em", text_anchor=anchor, **turned, **style)

    def line(self, points: Sequence[tuple[float, float]], colour: str, **style: Any) -> None:
        self.add("path", d="".join(map(_path, _runs(points))), fill="none", stroke=colour, **style)

    def __str__(self) -> str:
        return tostring(self.root, "unicode")


@dataclass
class Series:
    points: Sequence[tuple[Any, float]]  # x is a number or a name. A line breaks where y is NaN
    label: str = ""
    style: int = 0  # picks the colour, mark and dashes
    line: bool = False
    marks: bool = True
    hollow: bool = False
    colour: str = ""
    notes: Sequence[tuple[Any, float, str]] = field(default_factory=list)  # text at points
    spread: tuple[Sequence[tuple[Any, float]], ...] = ()  # a lower and an upper line, to shade between

    def draw(self, drawing: Drawing, places: list[tuple[float, float]], key: bool = False) -> None:
        colour = self.colour or _LEGIBLE[self.style % len(_LEGIBLE)]
        if self.line and len(places) > 1:
            drawing.line(places, colour, stroke_width=1.8, stroke_dasharray=DASHES[self.style % len(DASHES)])
        if self.marks or len(places) == 1:
            marked = places[1:2] if key else places
            mark = "m-8 0a8 8 0 1 0 16 0a8 8 0 1 0-16 0" if self.style == RING else MARKS[self.style % len(MARKS)]
            path = "".join(f"M{x:.1f} {y:.1f}{mark}" for x, y in marked)
            crowded = len(marked) > 300
            bold: dict[str, Any] = {"stroke_width": 2.5} if self.style == RING else {}
            fill = "none" if self.hollow else colour
            drawing.add("path", d=path, fill=fill, fill_opacity=0.45 if crowded else 0.8, stroke=colour, **bold)


class Axis:
    """From values to places between `start` and `end`, with ticks at round numbers or at each name."""

    def __init__(self, values: Sequence[Any], start: float, end: float, may_log: bool) -> None:
        self.start, self.end = start, end
        self.names = {} if is_numeric(values) else {name: at for at, name in enumerate(sorted(set(map(str, values))))}
        self.log = may_log and not self.names and spans_decades(values)
        low, high = min(map(self._scaled, values)), max(map(self._scaled, values))
        margin = 0.5 if self.names else (high - low) * 0.04 or abs(high) * 0.02 or 1
        self.low, self.high = low - margin, high + margin
        self.ticks = [(name, name) for name in self.names] or self._round(all(type(v) is int for v in values))

    def _scaled(self, value: Any) -> float:
        return self.names[str(value)] if self.names else math.log10(value) if self.log else value

    def _round(self, whole: bool) -> list[tuple[Any, str]]:
        span = self.high - self.low
        if self.log:
            powers = range(math.floor(self.low), math.ceil(self.high) + 1, math.ceil(span / 5))
            ticks = [factor * 10.0**power for power in powers for factor in (1, 3)[: 1 + (span < 2.5)]]
        else:
            step = max(round_step(span / 6), whole)
            ticks = [step * count for count in range(math.floor(self.low / step), math.ceil(self.high / step) + 1)]
        return [(tick, f"{tick:g}") for tick in ticks if self.low <= self._scaled(tick) <= self.high]

    def __call__(self, value: Any) -> float:
        return self.start + (self._scaled(value) - self.low) / (self.high - self.low) * (self.end - self.start)


def chart(
    series: Sequence[Series],
    x: str,
    y: str,
    height: int = 240,
    log: str = "",
    axes: bool = True,
    reach: Sequence[float] = (),
) -> str:
    """Points and lines. The axes named in `log` (`x`, `y`) are logarithmic if their values span decades.

    The vertical axis also covers the values in `reach`.
    """
    series = [each for each in series if each.points]
    across, up = zip(*(point for each in series for point in each.points if math.isfinite(point[1])), strict=True)
    width, bottom = WIDTH, height - (40 if axes else 8)
    vertical = Axis([*up, *reach], bottom, 12, "y" in log)
    left = round(26 + LETTER * max((len(text) for _, text in vertical.ticks), default=0)) if axes else 8
    horizontal = Axis(across, left, width - 14, "x" in log)
    names = [shortened(text, 16) for _, text in horizontal.ticks]
    longest = LETTER * max(map(len, names), default=0)
    slanted = axes and longest * len(names) > width - left
    crowded = slanted and 17 * len(names) > width - left
    height += round((1 if crowded else 0.8) * longest) * slanted
    keyed = [each for each in series if each.label]
    column = min(width - 8, 40 + LETTER * max((len(shortened(each.label, KEY)) for each in keyed), default=0))
    per_row = max(1, int((width - 8) // column))
    drawing = Drawing(width, height + 18 * math.ceil(len(keyed) / per_row) + 4, f"{y} against {x}" if axes else x)

    if axes:
        for value, text in vertical.ticks:
            drawing.line([(left, vertical(value)), (width - 14, vertical(value))], FAINT)
            drawing.text(left - 6, vertical(value), text, "end")
        for value, text in horizontal.ticks:
            drawing.line([(horizontal(value), 10), (horizontal(value), bottom)], FAINT)
            slant: dict[str, Any] = {"anchor": "end", "turn": -90 if crowded else -50} if slanted else {}
            drawing.text(horizontal(value), bottom + 11, shortened(text, 16), **slant)
        drawing.line([(left, 10), (left, bottom), (width - 14, bottom)], "#888")
        drawing.text((left + width) / 2, height - 10, shortened(x, 34), font_weight=600)
        drawing.text(10, (bottom + 10) / 2, y, turn=-90, font_weight=600)
    for each in series:
        edges = [_runs([(horizontal(a), vertical(b)) for a, b in edge]) for edge in each.spread]
        if shade := "".join(_path(low + high[::-1]) + "z" for low, high in zip(*edges, strict=True)):
            drawing.add("path", d=shade, fill=each.colour, fill_opacity=0.45, stroke="#999", stroke_width=0.4)
        each.draw(drawing, [(horizontal(a), vertical(b)) for a, b in each.points])
    for a, b, text in (note for each in series for note in each.notes):
        halo: dict[str, Any] = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke", "font_weight": 600}
        drawing.text(horizontal(a) - 12 * axes, vertical(b) - 6 * axes, text, **halo)
    for place, each in enumerate(keyed):
        a, b = 4.0 + place % per_row * column, height + 10.0 + place // per_row * 18
        each.draw(drawing, [(a, b), (a + 12, b), (a + 24, b)], key=True)
        drawing.text(a + 30, b, shortened(each.label, KEY), "start", tip=each.label)
    return str(drawing)


def bars(shares: dict[str, float], title: str) -> str:
    left = 10 + LETTER * max(len(shortened(name, 28)) for name in shares)
    drawing = Drawing(WIDTH, 18 * len(shares) + 4, title)
    for place, (name, share) in enumerate(shares.items()):
        length, middle = (WIDTH - 44 - left) * share / (max(shares.values()) or 1), 18 * place + 11
        drawing.text(left - 6, middle, shortened(name, 28), "end")
        drawing.add("rect", x=left, y=middle - 6, width=float(length), height=12, fill=_LEGIBLE[0])
        drawing.text(left + length + 5, middle, f"{share:.0%}" if share >= 0.01 else "<1%", "start")
    return str(drawing)


def matrix(counts: list[list[int]], ids: list[int], titles: list[str]) -> str:
    """A confusion matrix, shaded by the share of each row. It is as wide as its numbers need."""
    roomy = len(ids) <= 28
    left, top = 28 + LETTER * max(len(shortened(title, 24)) for title in titles), 44
    digits = len(str(max(*ids, *map(max, counts))))
    side = max(LETTER * digits + 7, 20, min(46, (WIDTH - 4 - left) / len(ids))) if roomy else 14.0
    drawing = Drawing(left + side * len(ids) + 4, top + side * len(ids) + 4, "Confusion matrix")
    drawing.text(left, 10, "mapped as", "start", font_weight=600)
    drawing.text(9, top + side * len(ids) / 2, "true class", turn=-90, font_weight=600)
    drawing.add("rect", x=left, y=top, width=side * len(ids), height=side * len(ids), fill="none", stroke="#bbb")
    for row, (line, title) in enumerate(zip(counts, titles, strict=True)):
        y, total = top + side * row, sum(line)
        drawing.text(left - 6, y + side / 2, shortened(title, 24), "end", tip=title)
        drawing.text(left + side * (row + 0.5), top - 13, str(ids[row]), turn=0 if roomy else -90)
        for column, count in enumerate(line):
            if not count:
                continue
            x, share = left + side * column, count / total
            tip = f"{count:,} of {title} ({share:.1%}) taken for {titles[column]}" if roomy else ""
            shade = f"{0.08 + 0.92 * share:.2f}"
            drawing.add("rect", tip=tip, x=x, y=y, width=side, height=side, fill=_LEGIBLE[0], fill_opacity=shade)
            if roomy:
                ink = "white" if share > 0.6 else INK
                drawing.text(x + side / 2, y + side / 2, str(count), fill=ink, pointer_events="none")
    return str(drawing)
