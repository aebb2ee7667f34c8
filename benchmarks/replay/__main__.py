"""hsitune's searcher beside random search and TPE with ASHA, on recorded learning curves.

    python -m benchmarks.replay record SUITE SCENE       train every setting once; 4 to 8 CPU minutes
    python -m benchmarks.replay compare SUITE SCENE      [--workers 2 32 1000] [--seeds 100] [--plot FILE.png]
    python -m benchmarks.replay idle SUITE SCENE         what reproducibility costs at 32 and 1,000 workers
    python -m benchmarks.replay real SUITE SCENE         real searches of each kind

In `compare`, the brackets after a rival's score hold the share of its epochs in which hsitune reaches that score:
alone, and started from other scenes.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.replay.comparison import compare, plot, print_table
from benchmarks.replay.problem import spec
from benchmarks.replay.real import real_searches
from benchmarks.replay.record import record
from benchmarks.replay.simulation import Curves, Outcome, ours, with_search
from hsitune.spec.plan import Plan, make_plan


def idle(plan: Plan, curves: Curves) -> None:
    """The median rule is given random proposals: it waits for the same trials as TPE would, and replays far faster."""
    for slots, trials, seeds in ((32, 216, 5), (1000, 3000, 1)):
        for search in ({"early_stopping": "median", "sampler": "random"}, {"early_stopping": "halving"}):
            for reproducible in (True, False):
                own = with_search(plan, trials=trials, reproducible=reproducible, **search)
                mean = Outcome(*np.mean([ours(with_search(own, seed=seed), curves, slots) for seed in range(seeds)], 0))
                setting = f"{slots:4} workers, {trials} trials, {search['early_stopping']}, {reproducible=}"
                print(f"{setting}: {mean.idle:.1%} idle, {mean.epochs:.0f} epochs in {mean.seconds:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=("record", "compare", "idle", "real"))
    parser.add_argument("suite", type=Path)
    parser.add_argument("scene")
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 32, 1000])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        plan = make_plan(tree := spec(options.suite / f"{options.scene}.npz", Path(scratch)))
        if options.command == "record":
            record(plan, options.scene)
        elif options.command == "idle":
            idle(plan, Curves(options.scene))
        elif options.command == "real":
            real_searches(tree, plan, Path(scratch))
        else:
            found = {}
            for slots in options.workers:
                print(f"{options.scene}, {slots} workers")
                found[slots] = compare(plan, options.scene, slots, options.seeds)
                print_table(found[slots])
            if options.plot:
                plot(found, options.plot)


if __name__ == "__main__":
    main()
