"""Putting shapes on a cube's grid, whatever their coordinates are."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hsitune.data.formats.detect import File
from hsitune.data.formats.layer import Layer
from hsitune.data.grid import DEGREES, to_pixels
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError

Move = Callable[[np.ndarray], np.ndarray]


def in_pixels(file: File, layer: Layer, scene: Scene) -> tuple[np.ndarray, list[str]]:
    """The shapes, with the cube's columns for x and rows for y; and notes."""
    import shapely

    if layer.size and layer.size != scene.size:
        raise UserError(
            f"The shapes in {file} were drawn on {layer.size[0]} × {layer.size[1]} pixels (rows × columns), and the "
            f"cube has {scene.size[0]} × {scene.size[1]}. Draw them on an image of the cube's size."
        )
    xy, grid, name = shapely.get_coordinates(layer.shapes), scene.georeference, file.path.name
    mapped = bool(layer.crs or layer.frame == "map")
    if grid and layer.frame != "pixels":
        moves = _moves(layer, grid, xy, name)
        note = next((note for note, move in moves.items() if _touches(move(xy), scene.size)), None)
        if note is not None or mapped or not _looks_like_pixels(xy, scene.size):
            note = next(iter(moves)) if note is None else note
            if not np.isfinite(placed := moves[note](xy)).all():
                raise UserError(f"The shapes in {file} have no place in the cube's CRS. Check the CRS of both.")
            return shapely.set_coordinates(layer.shapes.copy(), placed), [note] * bool(note)
    elif mapped or (not layer.frame and _looks_like_degrees(xy)):
        raise UserError(
            f"The shapes in {file} have map coordinates, but the cube has no georeference. Give a georeferenced "
            "cube, shapes in columns and rows, or labels as a raster of its size."
        )
    # A GIS shows a raster that has no georeference below the x axis.
    sign = (1, -1 if not layer.frame and xy[:, 1].max() <= 0 else 1)
    shapes = shapely.transform(layer.shapes, lambda xy: xy * sign)
    if layer.lines and len(xy) == len(shapes):
        _check_inside(file, layer, xy * sign, scene.size)
    return shapes, [f"{name} has no CRS, so x and y are taken as column and row, counted from 0."] * (not layer.frame)


def _moves(layer: Layer, grid: Georeference, xy: np.ndarray, name: str) -> dict[str, Move]:
    """The ways from the layer's coordinates to pixels, likeliest first, by the note that each calls for."""
    if layer.crs:
        systems: dict[str, str | None] = {
            "" if grid.crs else "The cube has no CRS, so both are taken to share one.": layer.crs
        }
    else:
        systems = {f"{name} has no CRS, so both are taken to share one.": None}
        if grid.crs and np.median(np.abs(xy), 0).max() <= 360:
            systems = {f"Took the coordinates in {name} for longitude and latitude.": DEGREES, **systems}
    moves: dict[str, Move] = {note: partial(_projected, crs=crs, grid=grid) for note, crs in systems.items()}
    if layer.lines:  # surveyors in many countries call the northing x
        swapped = f"The coordinates in {name} fit the cube only with x and y swapped, and are read so."
        moves[swapped] = lambda xy: to_pixels(xy[:, ::-1], next(iter(systems.values())), grid)
    return moves


def _projected(xy: np.ndarray, crs: str | None, grid: Georeference) -> np.ndarray:
    """One point that the cube's CRS has no place for, such as a GPS's false fix, would take the others with it."""
    from rasterio.warp import transform

    if np.isfinite(pixels := to_pixels(xy, crs, grid)).all() or crs != DEGREES:
        return pixels
    corner = np.ravel(transform(grid.crs, DEGREES, [grid.transform[2]], [grid.transform[5]]))
    return to_pixels(np.clip(xy, np.maximum(corner - 30, (-360, -90)), np.minimum(corner + 30, (360, 90))), crs, grid)


def _touches(xy: np.ndarray, size: tuple[int, int]) -> bool:
    xy = xy[np.isfinite(xy).all(1)]
    return len(xy) > 0 and bool((xy.max(0) >= 0).all() and (xy.min(0) <= size[::-1]).all())


def _looks_like_degrees(xy: np.ndarray) -> bool:
    """As pixels, they would all lie within one."""
    return bool(np.abs(xy).max() <= 360 and np.ptp(xy, axis=0).max() < 1 and (xy % 0.5).any())


def _looks_like_pixels(xy: np.ndarray, size: tuple[int, int]) -> bool:
    """They lie within the image, and could not be degrees of another place."""
    inside = (xy >= 0).all() and (xy <= size[::-1]).all()
    return bool(inside and (not (xy % 0.5).any() or (xy > (360, 90)).any()))


def _check_inside(file: File, layer: Layer, xy: np.ndarray, size: tuple[int, int]) -> None:
    """A row or column outside the cube shows that all of them are counted in some other way."""
    if len(outside := np.flatnonzero(((xy < 0) | (xy >= size[::-1])).any(1))):
        column, row = np.floor(xy[outside[0]])
        raise UserError(
            f"{file}, line {layer.lines[outside[0]]}: row {row:.0f}, column {column:.0f} lies outside the cube, whose "
            f"rows are 0 to {size[0] - 1} and columns 0 to {size[1] - 1}. Count from 0, with x as the column; map "
            "coordinates need a georeferenced cube."
        )
