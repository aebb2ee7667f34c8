"""Filling in a file of points as a person would."""

import pandas as pd
import pyogrio
from rasterio.crs import CRS

from hsitune.data.scene import Georeference

GRID = Georeference(CRS.from_epsg(32633).to_wkt(), (30.0, 0.0, 380_000.0, 0.0, -30.0, 5_820_000.0))


def fill(path, answers, column="class"):
    answers = [None if answer is None else str(answer) for answer in answers]
    if path.suffix == ".csv":
        pd.read_csv(path).assign(**{column: answers}).to_csv(path, index=False)
        return
    meta, _, shapes, columns = pyogrio.raw.read(path)
    table = dict(zip(meta["fields"], columns, strict=True)) | {column: pd.array(answers, object).to_numpy()}
    path.unlink()
    pyogrio.raw.write(path, shapes, list(table.values()), list(table), crs=meta["crs"], geometry_type="Point")


def looked_up(points, truth):
    return [int(truth[point["row"], point["column"]]) for point in points]
