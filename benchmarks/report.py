"""The time and size of a report on 2,000 generated trials: `python -m benchmarks.report`."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from hsitune.search.explain import write_report
from tests.report.html.many_trials import generated_study


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder, pages = generated_study(Path(scratch)), list[bytes]()
        start = time.process_time()
        write_report(folder, pages.append, print)
        print(f"{time.process_time() - start:.1f} CPU seconds, {len(pages[0]) / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
