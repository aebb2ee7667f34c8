"""Every command and Python call of a user's round, timed on a small and a large generated scene.

    python benchmarks/commands.py [--tiles 4 1000] [--folder DIR]

The scenes are those of `tiles.py`. Each line is a process of its own, so its time includes starting.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tiles import SPEC, generate, save

CUBE, LABELS = "scene/0_0.tif", "truth/0_0.tif"
LOADED = f"import hsitune; model, scene = hsitune.load('field'), hsitune.read_scene('{CUBE}')"
FILL = (
    "import pandas; points = pandas.read_csv('sample.csv'); "
    "points.assign(**{'class': points.mapped}).to_csv('filled.csv', index=False)"
)
STEPS = {
    "inspect": f"inspect {CUBE}",
    "init": f"init {CUBE} {LABELS} --name field -o field.yaml",
    "check": "check field.yaml",
    "run, 13 trials": "run field.yaml --set search.trials=13",
    "run, finished": "run field.yaml --set search.trials=13",
    "predict": f"predict field {CUBE} -o map.tif",
    "predict --confidence": f"predict field {CUBE} -o map.tif --confidence confidence.tif",
    "predict --adapt": f"predict field {CUBE} -o map.tif --adapt",
    "predict, a folder of tiles": "predict field cubes -o maps",
    "evaluate": f"evaluate field {CUBE} {LABELS}",
    "evaluate, a folder of tiles": "evaluate field cubes labels",
    "export": "export field -o field.hsimodel",
    "predict, from that file": f"predict field.hsimodel {CUBE} -o map.tif",
    "model.predict": f'-c "{LOADED}; model.predict(scene)"',
    "model.admit": f'-c "{LOADED}; model.admit(scene)"',
    "suggest": f"suggest field {CUBE}",
    "audit": "audit field",
    "sample": "sample map.tif -o sample.csv",
    "": f'-c "{FILL}"',
    "area": "area map.tif filled.csv",
    "report": "report field",
    "report, again": "report field",
    "list": "list",
    "run, a table of tiles": "run tiles.yaml --set search.compare=[C] --set space.filter.gaussian.sigma=1",
    "table": "table tiles --figures figures",
    "delete": "delete tiles --yes",
}


def timed(folder: Path, line: str) -> str:
    words = [sys.executable, *["-m", "hsitune"] * (not line.startswith("-c")), *shlex.split(line)]
    with (folder / "log.txt").open("w+") as log:
        start, child = time.perf_counter(), subprocess.Popen(words, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit((folder / "log.txt").read_text())
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU s"


def write_scene(folder: Path, tiles: int) -> None:
    cube, labels = generate(tiles)
    for whole, cut, values in (("scene", "cubes", cube), ("truth", "labels", labels)):
        save(folder / whole, values, 0)
        save(folder / cut, values, 1)
    (folder / "tiles.yaml").write_text(SPEC)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, nargs="+", default=[4, 1000])
    parser.add_argument("--folder", type=Path, help="where to put the files; by default the temporary folder")
    options = parser.parse_args()
    for tiles in options.tiles:
        with TemporaryDirectory(dir=options.folder) as name:
            write_scene(folder := Path(name), tiles)
            for title, line in STEPS.items():
                cost = timed(folder, line)
                if title:
                    print(f"{tiles:,} tiles, {title}: {cost}", flush=True)


if __name__ == "__main__":
    main()
