"""`suggest`, `audit` and `area` on a suite's scenes. docs/better-labels.md has the commands and their results."""

import argparse
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.labelling import area, audit, suggest
from benchmarks.labelling.bench import Bench
from benchmarks.suite.tables import print_row
from benchmarks.suite.tasks import tasks

PARTS = {"suggest": suggest, "audit": audit, "area": area}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--draw", type=int, default=1)
    options = parser.parse_args()
    part, rows = PARTS[options.part], []
    print_row("Scene", *part.HEADINGS)
    for scene, own in groupby(tasks(options.suite, [options.draw]), lambda task: task.scene):
        rows.append(part.measure(Bench({task.kind: task for task in own}), np.random.default_rng(options.draw)))
        print_row(scene, *rows[-1])
    print_row("Mean", *np.nanmean(rows, 0).tolist())


main()
