"""A picture of each row's map, as a file."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hsitune.report.comparison import rows
from hsitune.report.html.section import coloured, picture
from hsitune.study.preview import Preview, finalist_file
from hsitune.study.result import Result


def row_maps(folder: Path, preview: Preview, result: Result) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content, from the row's first split."""
    for row in rows(result):
        ids = np.load(finalist_file(folder, row.repeats[0].finalist, ".npy"))
        _, png = picture(row.file, coloured(ids, preview.colours), "", preview.legend).file()
        yield row.file, png
