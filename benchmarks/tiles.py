"""Search a folder of tiles and one scene of the same pixels; report time and the largest process's private memory.

    python benchmarks/tiles.py [--tiles 100 1000] [--folder DIR]

The tiles are GeoTIFFs of 64 × 64 pixels and 100 int16 bands, each with a label raster. They adjoin, or lie apart.
"""

import argparse
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from large_cube import measure

SIDE, BANDS, CLASSES, FIELD = 64, 100, 8, 16
SPEC = """\
name: tiles
data: {cube: cubes, labels: labels}
space:
  reduce: {pca: {n_bands: 12}}
  filter: {gaussian: {sigma: [1, 2]}}
  model: {logistic: {C: [0.1, 1]}}
search: {trials: 4}
"""
LAYOUTS = {"one scene": 0, "adjoining": 1, "apart": 10}  # how many tiles' widths lie from one to the next


def generate(tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """A cube, bands first, and its labels, which cover a quarter of it."""
    down = next(count for count in range(math.isqrt(tiles), 0, -1) if tiles % count == 0)
    rows, columns = (np.arange(SIDE * count) // FIELD for count in (down, tiles // down))
    rng = np.random.default_rng(0)
    classes = rng.integers(CLASSES, size=(rows[-1] + 1, columns[-1] + 1), dtype=np.uint8)[np.ix_(rows, columns)]
    cube = rng.integers(-512, 512, (BANDS, *classes.shape), np.int16)
    for band, levels in zip(cube, (3000 + 20 * rng.normal(size=(BANDS, CLASSES))).astype(np.int16), strict=True):
        band += levels[classes]
    return cube, ((classes + 1) * ((rows[:, None] | columns) % 2 == 0))[None]


def save(folder: Path, values: np.ndarray, spread: int) -> None:
    folder.mkdir()
    height, width = (SIDE, SIDE) if spread else values.shape[1:]
    for top in range(0, values.shape[1], height):
        for left in range(0, values.shape[2], width):
            grid = "EPSG:32633", rasterio.Affine(1, 0, 400_000 + spread * left, 0, -1, 5_800_000 - spread * top)
            size = width, height, len(values)
            with rasterio.open(folder / f"{top}_{left}.tif", "w", "GTiff", *size, *grid, values.dtype) as file:
                file.write(values[:, top : top + height, left : left + width])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--folder", type=Path, help="where to put the files; by default the temporary folder")
    options = parser.parse_args()
    for tiles in options.tiles:
        cube, labels = generate(tiles)
        for layout, spread in LAYOUTS.items():
            with TemporaryDirectory(dir=options.folder) as name:
                save((folder := Path(name)) / "cubes", cube, spread)
                save(folder / "labels", labels, spread)
                (folder / "spec.yaml").write_text(SPEC)
                result, cost = measure(folder, "run", "spec.yaml")
            print(f"{tiles:,} tiles, {layout}: {cost}; test OA {result['test']['oa']:.1%}", flush=True)


if __name__ == "__main__":
    main()
