"""How much ground a pixel covers."""

import math

from hsitune.data.scene import Scene

EARTH_RADIUS, EARTH_ECCENTRICITY_SQUARED = 6_378_137, 0.00669438  # WGS 84


def pixel_side(scene: Scene) -> float | None:
    """In metres, of a square as large as a pixel: on the map's plane, or for degrees, at the scene's centre."""
    if not scene.georeference or not scene.georeference.crs:
        return None
    from rasterio.crs import CRS

    crs = CRS.from_user_input(scene.georeference.crs)
    if not crs.is_geographic and not crs.is_projected:
        return None
    a, b, _, d, e, f = scene.georeference.transform[:6]
    unit = crs.units_factor[1]  # in metres or radians
    area = abs(a * e - b * d) * unit**2
    if crs.is_geographic:
        latitude = (d * scene.size[1] / 2 + e * scene.size[0] / 2 + f) * unit
        flattening = (1 - EARTH_ECCENTRICITY_SQUARED) / (1 - EARTH_ECCENTRICITY_SQUARED * math.sin(latitude) ** 2) ** 2
        area *= EARTH_RADIUS**2 * flattening * math.cos(latitude)
    return math.sqrt(area)


def pixel_hectares(scene: Scene) -> float | None:
    side = pixel_side(scene)
    return side and side**2 / 10_000
