"""Small charts as SVG. Importing matplotlib alone would take longer than drawing a whole report so."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from hsitune.data.colours import PALETTE, Colour
from hsitune.report.html.record import is_numeric, spans_decades

INK, FAINT = "#222", "#e4e4e4"
LETTER = 7.4  # the usual width of one, in pixels
# Outlines from a mark's centre. Shapes and dashes tell series apart without their colours.
MARKS = (
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "m-2.7-2.7h5.4v5.4h-5.4z",
    "m0-3.8l3.6 6.4h-7.2z",
    "m0-4l4 4-4 4-4-4z",
    "m0 3.8l3.6-6.4h-7.2z",
)
DASHES = ("none", "7 3", "2 3")
_LEGIBLE = [f"#{code}" for code in PALETTE if code not in ("F0E442", "99DDFF")]  # as thin lines on white


def css(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def shortened(text: object, most: int) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= most else line[: most - 1] + "…"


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
        self.add("path", d="M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points), fill="none", stroke=colour, **style)

    def __str__(self) -> str:
        return tostring(self.root, "unicode")


@dataclass
class Series:
    points: Sequence[tuple[Any, float]]  # x is a number or a name
    label: str = ""
    style: int = 0  # picks the colour, mark and dashes
    line: bool = False
    marks: bool = True
    hollow: bool = False
    colour: str = ""
    notes: Sequence[tuple[Any, float, str]] = field(default_factory=list)  # text at points

    def draw(self, drawing: Drawing, places: list[tuple[float, float]], key: bool = False) -> None:
        colour = self.colour or _LEGIBLE[self.style % len(_LEGIBLE)]
        if self.line and len(places) > 1:
            drawing.line(places, colour, stroke_width=1.8, stroke_dasharray=DASHES[self.style % len(DASHES)])
        if self.marks or len(places) == 1:
            marked = places[1:2] if key else places
            path = "".join(f"M{x:.1f} {y:.1f}{MARKS[self.style % len(MARKS)]}" for x, y in marked)
            crowded = len(marked) > 300
            fill = "none" if self.hollow else colour
            drawing.add("path", d=path, fill=fill, fill_opacity=0.45 if crowded else 0.8, stroke=colour)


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
            powers = range(math.floor(self.low), math.ceil(self.high) + 1, math.ceil(span / 6))
            ticks = [factor * 10.0**power for power in powers for factor in (1, 3)[: 1 + (span < 3)]]
        else:
            unit = 10.0 ** math.floor(math.log10(span / 7))
            step = max(next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= span / 7), whole)
            ticks = [step * count for count in range(math.floor(self.low / step), math.ceil(self.high / step) + 1)]
        return [(tick, f"{tick:g}") for tick in ticks if self.low <= self._scaled(tick) <= self.high]

    def __call__(self, value: Any) -> float:
        return self.start + (self._scaled(value) - self.low) / (self.high - self.low) * (self.end - self.start)


def chart(
    series: Sequence[Series], x: str, y: str, size: tuple[int, int] = (520, 300), log: str = "", axes: bool = True
) -> str:
    """Points and lines. The axes named in `log` (`x`, `y`) are logarithmic if their values span decades."""
    series = [each for each in series if each.points]
    across, up = zip(*(point for each in series for point in each.points), strict=True)
    width, height = size
    left, bottom = (56, height - 40) if axes else (8, height - 8)
    horizontal, vertical = Axis(across, left, width - 14, "x" in log), Axis(up, bottom, 10, "y" in log)
    names = [shortened(name, 16) for name in horizontal.names]
    longest = LETTER * max(map(len, names), default=0)
    slanted = longest * len(names) > width - left
    height += round(0.8 * longest) * slanted
    keyed = [each for each in series if each.label]
    column = min(width - 20, 44 + LETTER * max((len(shortened(each.label, 70)) for each in keyed), default=0))
    per_row = max(1, int((width - 20) // column))
    drawing = Drawing(width, height + 18 * math.ceil(len(keyed) / per_row) + 4, f"{y} against {x}" if axes else x)

    if axes:
        for value, text in vertical.ticks:
            drawing.line([(left, vertical(value)), (width - 14, vertical(value))], FAINT)
            drawing.text(left - 6, vertical(value), text, "end")
        for value, text in horizontal.ticks:
            drawing.line([(horizontal(value), 10), (horizontal(value), bottom)], FAINT)
            slant: dict[str, Any] = {"anchor": "end", "turn": -50} if slanted else {}
            drawing.text(horizontal(value), bottom + 11, shortened(text, 16), **slant)
        drawing.line([(left, 10), (left, bottom), (width - 14, bottom)], "#888")
        drawing.text((left + width) / 2, height - 10, shortened(x, 44), font_weight=600)
        drawing.text(10, (bottom + 10) / 2, y, turn=-90, font_weight=600)
    for each in series:
        each.draw(drawing, [(horizontal(a), vertical(b)) for a, b in each.points])
    for a, b, text in (note for each in series for note in each.notes):
        halo: dict[str, Any] = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke", "font_weight": 600}
        drawing.text(horizontal(a) - 7 * axes, vertical(b) - 7 * axes, text, **halo)
    for place, each in enumerate(keyed):
        a, b = 14.0 + place % per_row * column, height + 10.0 + place // per_row * 18
        each.draw(drawing, [(a, b), (a + 12, b), (a + 24, b)], key=True)
        drawing.text(a + 30, b, shortened(each.label, 70), "start", tip=each.label)
    return str(drawing)


def bars(shares: dict[str, float], title: str) -> str:
    left = 20 + LETTER * max(len(shortened(name, 36)) for name in shares)
    drawing = Drawing(520, 22 * len(shares) + 8, title)
    for place, (name, share) in enumerate(shares.items()):
        length, middle = (470 - left) * share / (max(shares.values()) or 1), 22 * place + 15
        drawing.text(left - 6, middle, shortened(name, 36), "end")
        drawing.add("rect", x=left, y=middle - 8, width=float(length), height=16, fill=_LEGIBLE[0])
        drawing.text(left + length + 5, middle, f"{share:.0%}", "start")
    return str(drawing)


def matrix(counts: list[list[int]], ids: list[int], titles: list[str]) -> str:
    """A confusion matrix, shaded by the share of each row."""
    roomy = len(ids) <= 28
    side = min(46.0, 900 / len(ids))
    left, top = 30 + LETTER * max(len(shortened(title, 34)) for title in titles), 44
    drawing = Drawing(left + side * len(ids) + 4, top + side * len(ids) + 4, "Confusion matrix")
    drawing.text(left + side * len(ids) / 2, 10, "predicted class", font_weight=600)
    drawing.text(9, top + side * len(ids) / 2, "true class", turn=-90, font_weight=600)
    drawing.add("rect", x=left, y=top, width=side * len(ids), height=side * len(ids), fill="none", stroke="#bbb")
    small: dict[str, Any] = {"font_size": min(12.0, side * 0.8)}
    for row, (line, title) in enumerate(zip(counts, titles, strict=True)):
        y, total = top + side * row, sum(line)
        drawing.text(left - 6, y + side / 2, shortened(title, 34), "end", **small)
        drawing.text(left + side * (row + 0.5), top - 13, str(ids[row]), turn=0 if roomy else -90, **small)
        for column, count in enumerate(line):
            if not count:
                continue
            x, share = left + side * column, count / total
            tip = f"{count:,} of {title} ({share:.1%}) taken for {titles[column]}" if roomy else ""
            shade = f"{0.08 + 0.92 * share:.2f}"
            drawing.add("rect", tip=tip, x=x, y=y, width=side, height=side, fill=_LEGIBLE[0], fill_opacity=shade)
            if roomy:
                size = min(12.0, 1.5 * side / len(str(count)))
                ink = "white" if share > 0.6 else INK
                drawing.text(x + side / 2, y + side / 2, str(count), fill=ink, font_size=size, pointer_events="none")
    return str(drawing)
