"""Stands in for the field work of walk-through.md, by looking places up in Berlin's published land cover.

Its polygons are by Okujeni, van der Linden and Hostert (doi:10.5880/enmap.2016.002). Run it beside `berlin/`:

    python berlin_survey.py start points.csv    # writes 15 random pixels of each class
    python berlin_survey.py fill next.csv       # fills in the column `class`
    python berlin_survey.py cut map.tif         # blanks the ground that no polygon covers, and prints the true areas
"""

import sys

import numpy as np
import pandas as pd
import pyogrio.raw
import rasterio
import shapely

CUBE = "berlin/HyMap02_Berlin_Urban_Gradient_2009.bsq"
POLYGONS = "berlin/LandCov_Vec_Berlin_Urban_Gradient_2009.shp"


def looked_up(points: pd.DataFrame) -> pd.DataFrame:
    _, _, shapes, (names,) = pyogrio.raw.read(POLYGONS, columns=["Level_2"])
    found = np.full(len(points), None)
    for shape, name in zip(shapely.from_wkb(shapes), names, strict=True):
        found[shapely.contains_xy(shape, points.x, points.y)] = name
    return points.assign(**{"class": found})


def every_pixel() -> pd.DataFrame:
    with rasterio.open(CUBE) as cube:
        x, y = cube.xy(*np.indices(cube.shape).reshape(2, -1))
    return looked_up(pd.DataFrame({"x": x, "y": y}).round(2))


def main(step: str, file: str) -> None:
    if step == "start":
        every_pixel().groupby("class").sample(15, random_state=0).to_csv(file, index=False)
    elif step == "fill":
        looked_up(pd.read_csv(file)).to_csv(file, index=False)
    elif step == "cut":
        truth = every_pixel()["class"]
        with rasterio.open(file, "r+") as mapped:
            mapped.write(mapped.read(1) * truth.notna().to_numpy().reshape(mapped.shape), 1)
            print((truth.value_counts().sort_index() * np.prod(mapped.res) / 10_000).round(2).to_string())
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
