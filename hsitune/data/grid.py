"""Whether two rasters lie on one grid, and putting one on the other's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from hsitune.data.formats import gdal
from hsitune.data.lazy import part_of
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError

TOLERANCE = 0.05  # pixels; headers round their coordinates
DEGREES = "EPSG:4326"
SQUARE = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


@cache
def crs_key(wkt: str | None) -> str | None:
    """The same for one CRS, however formats spell it."""
    from rasterio.crs import CRS

    with gdal.environment():
        authority = wkt and CRS.from_user_input(wkt).to_authority()
    return ":".join(authority) if authority else wkt


def crs_name(wkt: str | None) -> str:
    key = crs_key(wkt) or "no CRS"
    return key.split('"')[1] if '"' in key else key


def describe_grid(scene: Scene) -> str:
    size = f"{scene.size[0]} × {scene.size[1]} pixels"
    if scene.georeference is None:
        return f"{size} with no georeference"
    a, b, x, d, e, y = scene.georeference.transform
    steps = f"{np.hypot(a, d):.6g} × {np.hypot(b, e):.6g}"
    return f"{size} of {steps} from ({x:.10g}, {y:.10g}) in {crs_name(scene.georeference.crs)}"


def _matrix(transform: Sequence[float]) -> np.ndarray:
    return np.reshape([*transform, 0, 0, 1], (3, 3))


def on_map(points: np.ndarray, grid: Georeference) -> np.ndarray:
    """Map coordinates of columns and rows, points × 2."""
    matrix = _matrix(grid.transform)
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def outline(scene: Scene) -> np.ndarray:
    """Its four corners on the map."""
    assert scene.georeference
    return on_map(SQUARE * scene.size[::-1], scene.georeference)


def reprojected(xy: np.ndarray, crs: str | None, target: str | None) -> np.ndarray:
    """NaN if the target has no place for them. Where either CRS is unknown, the two are taken to be the same."""
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    if not (crs and target) or crs == target:
        return xy
    try:
        with gdal.environment():
            return np.column_stack(transform(crs, target, xy[:, 0], xy[:, 1]))
    except CPLE_BaseError:
        return np.full(xy.shape, np.nan)


def to_pixels(xy: np.ndarray, crs: str | None, grid: Georeference) -> np.ndarray:
    """Columns and rows of map coordinates, points × 2."""
    inverse = np.linalg.inv(_matrix(grid.transform))
    return reprojected(xy, crs, grid.crs) @ inverse[:2, :2].T + inverse[:2, 2]


def to_grid(points: np.ndarray, source: Georeference, target: Georeference) -> np.ndarray:
    """From columns and rows of one grid to those of another in the same CRS."""
    step = np.linalg.solve(_matrix(target.transform), _matrix(source.transform)).round(9)
    return points @ step[:2, :2].T + step[:2, 2]


def moved(grid: Georeference, rows: float, columns: float) -> Georeference:
    """The same grid, counted from that pixel."""
    (a, b, _, d, e, _), (x, y) = grid.transform, on_map(np.array([columns, rows]), grid).tolist()
    return Georeference(grid.crs, (a, b, x, d, e, y))


def cropped(scene: Scene, rows: slice, columns: slice) -> Scene:
    """A window that lies within the scene, not yet read, and without its labels."""
    return replace(
        scene,
        cube=part_of(scene.cube, rows, columns),
        mask=None if scene.mask is None else part_of(scene.mask, rows, columns),
        lidar=None if scene.lidar is None else scene.lidar[rows, columns],
        georeference=scene.georeference and moved(scene.georeference, rows.start, columns.start),
        sheets=scene.sheets_in(rows, columns),
        labels=None,
        images=(),
    )


def under(layer: Scene, scene: Scene) -> Scene:
    """As much of a layer on another grid as resampling it onto the scene needs."""
    assert layer.georeference
    _, corners = _corners(scene, layer.georeference)
    if not np.isfinite(corners).all():
        return layer
    spare, size = 4 + np.ptp(corners, axis=0) / 10, np.array(layer.size[::-1])
    start = (corners.min(0) - spare).clip(0, size - 1).astype(int)
    stop = (corners.max(0) + spare).clip(start + 1, size).astype(int)
    return cropped(layer, *map(slice, start[::-1].tolist(), stop[::-1].tolist()))


def covering(scenes: Sequence[Scene]) -> Scene:
    """An empty scene on the first one's grid that covers them all. They share a CRS."""
    if len(scenes) == 1 or not (grid := scenes[0].georeference):
        return scenes[0]
    corners = to_pixels(np.concatenate([outline(scene) for scene in scenes]), None, grid)[:, ::-1].round()
    size = np.ptp(corners, axis=0).astype(int).tolist()
    return Scene(np.broadcast_to(False, (*size, 1)), georeference=moved(grid, *corners.min(0)))


def located(scenes: Sequence[Scene]) -> list[int]:
    """Those that say where they lie. Some programs write a grid with no CRS that starts at 0 into every file."""
    grids = {k: scene.georeference for k, scene in enumerate(scenes) if scene.georeference}
    vague = [k for k, grid in grids.items() if not grid.crs]
    arbitrary = all((outline(scenes[k]) == 0).all(1).any() for k in vague)
    return [k for k, grid in grids.items() if grid.crs or not arbitrary]


def lattices(scenes: Sequence[Scene]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Scenes that lie whole pixels apart, each with its (start, stop) × (row, column) on the first one's grid."""
    sizes, placed = np.array([scene.size for scene in scenes]), located(scenes)
    for k in sorted(set(range(len(scenes))).difference(placed)):
        yield np.array([k]), np.array([[(0, 0), sizes[k]]])
    grids = {k: grid for k in placed if (grid := scenes[k].georeference)}
    systems = np.array([hash(crs_key(grid.crs)) for grid in grids.values()])
    left, outlines = np.array(placed), np.array([outline(scenes[k]) for k in placed])
    while len(left):
        corners = to_pixels(outlines, None, grids[left[0]])[..., ::-1]
        starts = corners[:, 0].round()
        errors = np.abs(corners - starts[:, None] - SQUARE[:, ::-1] * sizes[left, None]).max((1, 2))
        on = (errors <= TOLERANCE) & (systems == systems[0])
        on[0] = True
        yield left[on], np.stack([starts[on], starts[on] + sizes[left[on]]], 1).astype(np.int64)
        left, outlines, systems = left[~on], outlines[~on], systems[~on]


def _corners(layer: Scene, grid: Georeference) -> tuple[np.ndarray, np.ndarray]:
    """The layer's corners, in its own pixels and in the grid's."""
    assert layer.georeference
    return SQUARE * layer.size[::-1], to_pixels(outline(layer), layer.georeference.crs, grid)


def on_one_grid(layer: Scene, scene: Scene) -> bool:
    if layer.size != scene.size or not (layer.georeference and scene.georeference):
        return layer.size == scene.size
    return np.allclose(*_corners(layer, scene.georeference), rtol=0, atol=TOLERANCE)


def needs_resampling(layer: Scene, scene: Scene, what: str, resample: bool) -> bool:
    """Refuses a layer on another grid that may not be resampled, or cannot be."""
    mapped = layer.georeference is not None and scene.georeference is not None
    if on_one_grid(layer, scene):
        return False
    if mapped and (resample or (scene.name and len(list(lattices([scene, layer]))) == 1)):  # a tile's part of a mosaic
        return True
    remedy = "Set data.resample: true (--resample) to put it on the cube's grid."
    if not mapped:
        remedy = "Give both on one grid: data.resample: true (--resample) works only if both are georeferenced."
        if layer.size == scene.size[::-1]:
            remedy += " If the cube's rows and columns are swapped, set data.axes."
    raise UserError(
        f"The {what} is on another grid than the cube: it has {describe_grid(layer)}, and the cube has "
        f"{describe_grid(scene)}. {remedy}"
    )


def resampled(values: np.ndarray, layer: Scene, scene: Scene) -> np.ndarray:
    """Rows × columns × channels on the scene's grid. Ids take the nearest pixel; heights are averaged or blended."""
    from rasterio import Affine
    from rasterio.warp import Resampling, reproject

    source, target = layer.georeference, scene.georeference
    assert source and target
    own, placed = _corners(layer, target)
    finer = np.linalg.norm(placed[3] - placed[0]) < 0.9 * np.linalg.norm(own[3])
    shared = source.crs or target.crs or "EPSG:3857"  # with no CRS at all, any one will do
    empty = np.nan if values.dtype.kind == "f" else 0

    def warped(plane: np.ndarray, method: Resampling) -> np.ndarray:
        result = np.full(scene.size, empty, values.dtype)
        with gdal.environment():
            reproject(
                np.ascontiguousarray(plane),
                result,
                src_transform=Affine(*source.transform),
                src_crs=source.crs or shared,
                src_nodata=empty,
                dst_transform=Affine(*target.transform),
                dst_crs=target.crs or shared,
                dst_nodata=empty,
                resampling=method,
            )
        return result

    if values.dtype.kind != "f":
        return warped(values[..., 0], Resampling.nearest)[..., None]
    method = Resampling.average if finer else Resampling.bilinear
    heights = np.stack([warped(plane, method) for plane in values.transpose(2, 0, 1)], axis=-1)
    # An average spills one pixel past the layer's edge.
    heights[np.isnan(warped(np.ones(layer.size, values.dtype), Resampling.nearest))] = np.nan
    return heights
