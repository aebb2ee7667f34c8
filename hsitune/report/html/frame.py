"""What surrounds a picture of the scene: coordinates, a scale bar, north, and its images' names.

Places are shares of the picture's width and height. The page sets them as text, which keeps its size on any screen.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from hsitune.data.grid import DEGREES, SQUARE, crs_name, on_map, reprojected, to_pixels
from hsitune.data.pixel_size import EARTH_ECCENTRICITY_SQUARED, EARTH_RADIUS
from hsitune.data.scene import Georeference
from hsitune.report.html.svg import LETTER, round_step
from hsitune.study.preview import Preview

SMALLEST = (320, 700)  # the room that a phone has for a map, in CSS pixels
CRISP = 500  # cells on a side, beyond which a screen may have fewer pixels than the picture
PIXELS = Georeference(None, (1, 0, 0, 0, 1, 0))

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Frame:
    aspect: float  # width over height, on the ground
    crisp: bool  # its cells are to be drawn as squares; otherwise they are blended, so that none is dropped
    boxes: list[tuple[str, float, float, float, float]]  # each image's name, top, left, height and width
    across: Ticks = field(default_factory=list)  # along the lower edge
    down: Ticks = field(default_factory=list)  # along the left edge
    graticule: list[list[float]] = field(default_factory=list)  # x, y, x, y of each line, if they run askew
    scale: tuple[float, str] | None = None
    north: float | None = None  # degrees clockwise from up
    axes: str = ""  # what the ticks are


def plain_frame(preview: Preview, cells: tuple[int, ...], stride: int) -> Frame:
    """For a picture of rows × columns cells, each of `stride` pixels a side."""
    extent, aspect = np.multiply(cells[:2], stride), cells[1] / cells[0]
    if (steps := _steps(preview)) is not None:
        aspect *= float(np.divide(*np.linalg.norm(steps, axis=1)))
    boxes = [(image["name"], *(image["box"] / np.tile(extent, 2)).tolist()) for image in preview.images]
    return Frame(aspect, max(cells[:2]) <= CRISP, boxes)


def map_frame(preview: Preview, cells: tuple[int, ...], stride: int) -> Frame:
    """The same with a scale bar and coordinates. Images that merely lie side by side have no common ones."""
    frame, extent, steps = plain_frame(preview, cells, stride), np.multiply(cells[1::-1], stride), _steps(preview)
    metres = preview.hectares and 100 * math.sqrt(preview.hectares)
    if steps is not None:
        metres, (x, y) = float(np.linalg.norm(steps[0])), np.linalg.solve(steps.T, (0, 1))
        down = y * np.linalg.norm(steps[1])
        frame = replace(frame, north=math.degrees(math.atan2(x * metres, -down)))
    frame = replace(frame, scale=_scale_bar(extent[0], metres))
    if preview.images and not preview.grid:
        return frame

    grid = preview.georeference or PIXELS
    a, b, _, d, e, _ = grid.transform[:6]
    order = (1, 0) if abs(b * d) > abs(a * e) else (0, 1)  # of x and y: which changes along the lower edge
    corners, width = on_map(SQUARE * extent, grid), min(SMALLEST[0], SMALLEST[1] * frame.aspect)
    names, unit = _axis_names(preview)
    edges, lines = [], []
    for axis, ends, room in zip(order, ([2, 3], [0, 2]), (width, width / frame.aspect), strict=True):
        step, ticks = _ticks(corners[ends[0], axis], corners[ends[1], axis], room, unit, whole=grid is PIXELS)
        edges.append(ticks)
        if b or d:
            lines += [(to_pixels(line, None, grid) / extent).ravel().tolist() for line in _lines(corners, axis, step)]
    axes = f"The lower edge shows {names[order[0]]} and the left edge {names[order[1]]}"
    axes += f", in {crs_name(grid.crs)}." if grid.crs else "."
    return replace(frame, across=edges[0], down=edges[1], graticule=lines, axes=axes)


def _axis_names(preview: Preview) -> tuple[tuple[str, str], str]:
    """Of x and y, and the sign after their numbers."""
    if not (grid := preview.georeference):
        return ("pixel columns", "pixel rows"), ""
    from rasterio.crs import CRS

    if not grid.crs:
        return ("the file's x", "the file's y"), ""
    crs = CRS.from_user_input(grid.crs)
    if crs.is_geographic:
        return ("longitudes", "latitudes"), "°" * math.isclose(crs.units_factor[1], math.radians(1))
    return ("eastings", "northings"), ""


def _steps(preview: Preview) -> np.ndarray | None:
    """Metres east and north, of a step along a row and of one down a column, at the scene's centre."""
    if not (grid := preview.georeference) or not grid.crs or not preview.hectares:
        return None
    places = reprojected(on_map(SQUARE[:3] + np.divide(preview.shape[1::-1], 2), grid), grid.crs, DEGREES)
    if not np.isfinite(places).all():
        return None
    latitude, turns = math.radians(places[0, 1]), np.radians((places[1:] - places[0] + 180) % 360 - 180)
    bulge = 1 - EARTH_ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    return turns * (math.cos(latitude), (1 - EARTH_ECCENTRICITY_SQUARED) / bulge) * EARTH_RADIUS / math.sqrt(bulge)


def _scale_bar(columns: int, metres: float | None) -> tuple[float, str]:
    width = columns * (metres or 1)
    length = max(round_step(width / 7), 0 if metres else 1)
    if not metres:
        return length / width, f"{length:,.0f} pixel{'s' * (length > 1)}"
    return length / width, f"{length / 1000:,g} km" if length >= 1000 else f"{length:g} m"


def _ticks(first: float, last: float, room: float, unit: str, whole: bool) -> tuple[float, Ticks]:
    """The step, and the round values along an edge whose labels fit in `room` pixels: at least one."""
    low, high = sorted((first, last))

    def every(step: float) -> Ticks:
        digits = max(0, -math.floor(math.log10(step)))
        counts = range(math.ceil(low / step), math.floor(high / step) + 1)
        return [((step * count - first) / (last - first), f"{step * count:,.{digits}f}{unit}") for count in counts]

    fine = every(max(round_step((high - low) / 8), whole))
    label = (LETTER * max(len(text) for _, text in fine) + 10) / room
    step = max(round_step((high - low) * max(label, 1 / 8)), whole)
    if inside := [tick for tick in every(step) if abs(tick[0] - 0.5) <= 0.5 - label / 2 + 12 / room]:
        return step, inside
    step = max(round_step((high - low) / 4), whole)
    return step, [min(every(step), key=lambda tick: abs(tick[0] - 0.5))]


def _lines(corners: np.ndarray, axis: int, step: float) -> list[np.ndarray]:
    """The two ends, on the map, of each line across the picture on which that coordinate is a multiple of `step`."""
    ends = np.stack([corners.min(0), corners.max(0)])
    counts = range(math.ceil(ends[0, axis] / step), math.floor(ends[1, axis] / step) + 1)
    return [np.where(np.arange(2) == axis, step * count, ends) for count in counts[:100]]
