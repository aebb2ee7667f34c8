"""Kill a search's driver at random moments; check that no finished trial is lost and nothing is logged twice.

python -m benchmarks.kills [--kills 20] [--seed 0]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.cluster.kills import torment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        phases = torment(Path(folder), options.kills, options.seed)
    print(f"No trial lost, no run twice, no process left, one version. Kills by phase: {dict(phases)}")


if __name__ == "__main__":
    main()
