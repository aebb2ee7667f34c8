"""Memory and CPU time of one pass over a large cube, in each format that can hold one.

    python benchmarks/read_large_cube.py [GIGABYTES]

Needs twice that much space in TMPDIR. Peak resident memory is an upper bound on private memory.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from hsitune.data.lazy import LazyArray, Window
from hsitune.data.readers import read_scene
from hsitune.data.scene import Scene
from hsitune.data.survey import strips
from hsitune.data.writers import write_cube

COLUMNS, BANDS = 2000, 200


def generated(rows: int) -> LazyArray:
    """Each value is its row plus its band: cheap to make and to check, and quicker to compress than a real cube."""

    def read(window: Window) -> np.ndarray:
        row, column, band = (np.arange(part.start, part.stop, dtype=np.float32) for part in window)
        return np.broadcast_to(row[:, None, None] + band, (len(row), len(column), len(band)))

    return LazyArray((rows, COLUMNS, BANDS), np.dtype(np.float32), read)


def save(path: Path, rows: int) -> None:
    import h5py
    import rasterio

    cube = generated(rows)
    if path.name == "tiled.tif":
        options = {"tiled": True, "compress": "zstd", "zstd_level": 1, "interleave": "band", "bigtiff": "yes"}
        grid = rasterio.Affine.scale(2, -2)
        with rasterio.open(path, "w", "GTiff", COLUMNS, rows, BANDS, None, grid, "float32", **options) as file:
            for _, block in file.block_windows(1):
                file.write(cube[block.toslices()].transpose(2, 0, 1), window=block)
    elif path.suffix == ".mat":
        with h5py.File(path, "w", userblock_size=512) as file:
            stored = file.create_dataset("cube", cube.shape[::-1], "f4", chunks=(1, 50, rows), compression="lzf")
            for band in range(BANDS):
                stored[band] = cube[..., band].T
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
    elif path.suffix == ".npz":
        with zipfile.ZipFile(path, "w") as archive, archive.open("cube.npy", "w", force_zip64=True) as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": cube.shape})
            for row in range(rows):
                file.write(cube[row].tobytes())
    else:
        write_cube(path, Scene(cube), range(BANDS))


def one_pass(path: Path, rows: int) -> tuple[float, float]:
    """CPU seconds, and peak resident megabytes (on Linux)."""
    start, scene = time.process_time(), read_scene(path)
    for strip in strips(scene):
        assert np.array_equal(scene.cube[strip, :][:, -1], generated(rows)[strip, -1])
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def in_new_process(work: Callable[[Path, int], object], path: Path, rows: int) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, path, rows).result()


if __name__ == "__main__":
    height = round(float(sys.argv[1] if sys.argv[1:] else 4) * 1e9 / (COLUMNS * BANDS * 4))
    for name in ("envi.bsq", "strips.tif", "tiled.tif", "v73.mat", "array.npy", "array.npz"):
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(save, Path(folder, name), height)
            seconds, megabytes = in_new_process(one_pass, Path(folder, name), height)
        print(f"{name:<12}{seconds:6.1f} CPU s{megabytes:7.0f} MB", flush=True)
