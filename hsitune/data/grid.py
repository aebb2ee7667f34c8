"""Whether two rasters lie on one grid, and putting one on the other's."""

from collections.abc import Sequence

import numpy as np

from hsitune.data.formats import gdal
from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError

TOLERANCE = 0.05  # pixels; headers round their coordinates


def crs_name(wkt: str | None) -> str:
    from rasterio.crs import CRS

    if not wkt:
        return "no CRS"
    with gdal.environment():
        authority = CRS.from_user_input(wkt).to_authority()
    return ":".join(authority) if authority else wkt.split('"')[1]


def describe_grid(scene: Scene) -> str:
    size = f"{scene.size[0]} × {scene.size[1]} pixels"
    if scene.georeference is None:
        return f"{size} with no georeference"
    a, b, x, d, e, y = scene.georeference.transform
    steps = f"{np.hypot(a, d):.6g} × {np.hypot(b, e):.6g}"
    return f"{size} of {steps} from ({x:.10g}, {y:.10g}) in {crs_name(scene.georeference.crs)}"


def _matrix(transform: Sequence[float]) -> np.ndarray:
    return np.reshape([*transform, 0, 0, 1], (3, 3))


def to_pixels(xy: np.ndarray, crs: str | None, grid: Georeference) -> np.ndarray:
    """Columns and rows of map coordinates, points × 2. NaN if the grid's CRS has no place for them."""
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    if crs and grid.crs and crs != grid.crs:
        try:
            with gdal.environment():
                xy = np.column_stack(transform(crs, grid.crs, xy[:, 0], xy[:, 1]))
        except CPLE_BaseError:
            return np.full(xy.shape, np.nan)
    inverse = np.linalg.inv(_matrix(grid.transform))
    return xy @ inverse[:2, :2].T + inverse[:2, 2]


def _corners(layer: Scene, grid: Georeference) -> tuple[np.ndarray, np.ndarray]:
    """The layer's corners, in its own pixels and in the grid's."""
    assert layer.georeference
    own = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * layer.size[::-1]
    matrix = _matrix(layer.georeference.transform)
    return own, to_pixels(own @ matrix[:2, :2].T + matrix[:2, 2], layer.georeference.crs, grid)


def on_one_grid(layer: Scene, scene: Scene) -> bool:
    if layer.size != scene.size or not (layer.georeference and scene.georeference):
        return layer.size == scene.size
    return np.allclose(*_corners(layer, scene.georeference), rtol=0, atol=TOLERANCE)


def needs_resampling(layer: Scene, scene: Scene, what: str, resample: bool) -> bool:
    """Refuses a layer on another grid that may not be resampled, or cannot be."""
    located = layer.georeference is not None and scene.georeference is not None
    if on_one_grid(layer, scene):
        return False
    if located and resample:
        return True
    remedy = "Set data.resample: true (--resample) to put it on the cube's grid."
    if not located:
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
