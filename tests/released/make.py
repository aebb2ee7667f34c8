"""Write `0.1.0.tar.xz`: a small scene, a finished study of it, and its map, all as hsitune 0.1.0 leaves them.

Run it with that release on the path: `PYTHONPATH=CHECKOUT python make.py`.
"""

import io
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio

ELSEWHERE = "/elsewhere"  # stands for the folder that it was made in
SPEC = """\
name: field
data: {cube: cube.tif, labels: labels.tif, classes: {2: grass, 5: soil, 40: water}}
split: {protocol: spatial, train: 0.6, gap: 4}
space: auto
search: {trials: 10, ensemble: 3, repeats: 2}
"""


def write_scene(folder):
    """Reflectance is stored × 0.0001 − 0.1. The first row is no-data, and three pixels hold an undeclared -999."""
    rng = np.random.default_rng(0)
    rows, columns = np.indices((48, 48))
    classes = (rows // 8 + columns // 8) % 3
    spectra = 0.3 + 0.05 * np.sin(np.linspace(0, 5, 8) + 2 * np.arange(3)[:, None])
    cube = np.round((spectra[classes] + 0.07 * rng.normal(size=(48, 48, 8)) + 0.1) * 10_000).astype("i2")
    cube[0], cube[-1, :3] = -32768, -999
    labels = np.array([2, 5, 40], "u1")[classes] * (np.minimum(rows % 8, columns % 8) > 4)
    grid = "EPSG:32633", rasterio.Affine(2, 0, 400_000, 0, -2, 5_800_000)
    with rasterio.open(folder / "cube.tif", "w", "GTiff", 48, 48, 8, *grid, "int16", nodata=-32768) as file:
        file.write(cube.transpose(2, 0, 1))
        file.scales, file.offsets = [1e-4] * 8, [-0.1] * 8
    with rasterio.open(folder / "labels.tif", "w", "GTiff", 48, 48, 1, *grid, "uint8") as file:
        file.write(labels, 1)
    (folder / "field.yaml").write_text(SPEC)


def anonymous(path, here):
    """The file's bytes, without the folder's name."""
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as old, closing(sqlite3.connect(":memory:")) as new:
            new.executescript("\n".join(old.iterdump()).replace(here, ELSEWHERE))
            return new.serialize()
    if path.suffix == ".npz":
        arrays = dict(np.load(path))
        arrays["plain"] = np.frombuffer(arrays["plain"].tobytes().replace(here.encode(), ELSEWHERE.encode()), "u1")
        np.savez(content := io.BytesIO(), **arrays)
        return content.getvalue()
    return path.read_bytes().replace(here.encode(), ELSEWHERE.encode())


def main():
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        write_scene(folder)
        for words in ("run field.yaml", "predict field cube.tif -o map.npy"):
            subprocess.run([sys.executable, "-m", "hsitune", *words.split()], cwd=folder, check=True)
        with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz"), "w:xz") as archive:
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                entry, content = tarfile.TarInfo(path.relative_to(folder).as_posix()), anonymous(path, str(folder))
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    main()
