"""How busy one driver keeps its slots, and how many trials a second it sustains. Trials sleep, on logical CPUs.

python -m benchmarks.throughput busy [--slots 32]      10-second trials; takes about 0.4 GB a slot
python -m benchmarks.throughput rate [--trials 2000]   trials that take no time
"""

import argparse
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import hsitune
from hsitune.cluster.embedded import embedded
from hsitune.cluster.resources import Node
from hsitune.study.trials import Trial
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.cluster.kills import sleeper_spec

SECONDS, ROUNDS = 10, 5
WINDOW = 200  # trials


def search(folder: Path, slots: int, seconds: float, trials: int, sampler: str) -> list[Trial]:
    with embedded(Node("", slots)):
        spec = sleeper_spec(seconds, trials=trials, sampler=sampler, resources={"cpu": 1})
        return hsitune.run(spec, folder, quiet=True).history


def busy(folder: Path, slots: int, sampler: str) -> None:
    """The share of time spent asleep, from when the last slot has started until the last trial does."""
    trials = search(folder, slots, SECONDS, slots * (ROUNDS + _rounds_to_start(slots)), sampler)
    begin, end = max(trial.started for trial in trials[:slots]), max(trial.started for trial in trials)
    # Only the sleep counts as work: a trial's own seconds also hold its calls to the driver and the store.
    asleep = sum(max(0, min(trial.started + SECONDS, end) - max(trial.started, begin)) for trial in trials)
    print(f"{slots} slots were {asleep / slots / (end - begin):.1%} busy over {end - begin:.0f} s ({sampler}).")


def _rounds_to_start(slots: int) -> int:
    return 1 + int(3 * slots / (psutil.cpu_count() or 1) / SECONDS / 2)  # a worker's imports take 3 CPU seconds


def rate(folder: Path, slots: int, count: int, sampler: str) -> None:
    samples: list[tuple[float, float, int]] = []  # the time, and the driver's CPU seconds and memory
    done = threading.Event()

    def sample() -> None:
        while not done.wait(0.1):
            samples.append((time.time(), time.process_time(), psutil.Process().memory_info().rss))

    threading.Thread(target=sample, daemon=True).start()
    ends = sorted(trial.started + trial.seconds for trial in search(folder, slots, 0, count, sampler))
    done.set()
    print(f"{'trials':>12} {'a second':>9} {'driver CPU ms each':>19} {'driver MB':>10}")
    for first in (WINDOW, count // 2, count - WINDOW - 1):
        start, stop = (min(samples, key=lambda each: abs(each[0] - ends[i])) for i in (first, first + WINDOW))
        speed, cpu = WINDOW / (ends[first + WINDOW] - ends[first]), (stop[1] - start[1]) / WINDOW
        print(f"{first:>5} to {first + WINDOW:<4} {speed:>8.1f} {cpu * 1000:>19.1f} {stop[2] / 1e6:>10.0f}")
    client = connect(Workspace(folder))
    assert len(client.search_runs([client.get_experiment_by_name("sleep").experiment_id], max_results=50_000)) > count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["busy", "rate"])
    parser.add_argument("--slots", type=int)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--sampler", default="tpe")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        if options.measure == "busy":
            busy(Path(folder), options.slots or 32, options.sampler)
        else:
            rate(Path(folder), options.slots or 4, options.trials, options.sampler)


if __name__ == "__main__":
    main()
