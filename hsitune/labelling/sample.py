"""A random sample of a map's pixels, stratified by mapped class."""

import numpy as np

from hsitune.data.labels import to_raster
from hsitune.errors import UserError
from hsitune.labelling.class_maps import ClassMap, pooled_names, pooled_sizes
from hsitune.labelling.places import Point

FEWEST = 2  # in a class, without which it has no variance
EVENLY = 0.5  # of the points, which serve the classes' accuracies. The rest go by area, and serve the areas


def allocation(sizes: np.ndarray, count: int) -> np.ndarray:
    """Points for each class, by Sainte-Laguë's method. None gets more than it has pixels."""
    given = np.minimum(sizes, FEWEST)
    if count < given.sum():
        raise UserError(
            f"The map's {len(sizes)} classes need at least {given.sum()} points, not {count}. Raise -n: "
            f"{50 * len(sizes)} is a usual number."
        )
    shares = EVENLY / len(sizes) + (1 - EVENLY) * sizes / sizes.sum()
    for _ in range(min(count, sizes.sum()) - given.sum()):
        given[np.argmax(shares / (given + 0.5) * (given < sizes))] += 1
    return given


def draw_sample(maps: list[ClassMap], count: int, seed: int) -> list[Point]:
    """In random order, so that the first points are a random sample too."""
    sizes, names, rng = pooled_sizes(maps), pooled_names(maps), np.random.default_rng(seed)
    points = []
    for (id_, size), share in zip(sizes.items(), allocation(np.array(list(sizes.values())), count), strict=True):
        about = {"mapped": id_} | ({"mapped_name": names.get(id_, "")} if names else {})
        drawn = rng.choice(size, share, replace=False)  # among the class's pixels, map after map
        for each in maps:
            own = np.flatnonzero(each.labels.ids == to_raster(np.array(id_)))
            for flat in own[drawn[(drawn >= 0) & (drawn < len(own))]].tolist():
                row, column = divmod(flat, each.scene.size[1])
                points.append(Point(each.name, each.scene.georeference, row, column, about))
            drawn -= len(own)
    return [points[place] for place in rng.permutation(len(points))]
