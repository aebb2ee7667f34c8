"""A model's files as one file: a zip archive."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hsitune.data import limits
from hsitune.errors import UserError
from hsitune.files import write_output

SUFFIX = ".hsimodel"


def write_archive(path: Path, files: dict[str, bytes]) -> None:
    if path.suffix.lower() != SUFFIX:
        raise UserError(f"A model's file name ends in {SUFFIX}, and {path.name} does not.")
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in sorted(files):  # with no date, so that one model is always the same bytes
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED, 1)
    write_output(path, content.getvalue())


@contextmanager
def reading_archive(path: Path) -> Iterator[dict[str, bytes]]:
    """Yield the files. Whatever then fails in making a model of them is the archive's fault."""
    try:
        content = path.open("rb")
    except OSError as error:
        raise UserError(f"Cannot read the model {path}: {error.strerror}.") from error
    try:
        with content, zipfile.ZipFile(content) as archive:
            limits.check_bytes(path, sum(each.file_size for each in archive.infolist()), limits.HELD_BYTES)
            yield {name: archive.read(name) for name in archive.namelist()}
    except (UserError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise UserError(
            f"{path} is not a model that `hsitune export` wrote, or it is damaged. Export or copy it again."
        ) from error
