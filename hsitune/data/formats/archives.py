"""Unpacking the zip or tar file in which a product is delivered."""

import gzip
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from hsitune.data import lazy, limits
from hsitune.errors import UserError

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
_PIECE = 1 << 20


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and path.is_file()


def unpack(path: Path, folder: Path) -> None:
    """Every file, and those of the archives inside, side by side: no name leads out of the folder, and no link."""
    unpacked = count = 0

    def spill(archive: Path) -> list[Path]:
        nonlocal unpacked, count
        written = []
        for name, size, opened in _members(archive):
            unpacked, count = unpacked + size, count + 1
            limits.check_unpacked(path, unpacked)
            if count > limits.ARCHIVE_FILES:
                raise UserError(f"{path} holds over {limits.ARCHIVE_FILES:,} files. Unpack it, and name the cube.")
            target = folder / PurePosixPath(name.replace("\\", "/").replace(":", "_")).name
            if opened is None or target == folder or target.name.startswith("."):
                continue
            if target.exists():  # such as each folder's readme, or each scene's bands
                target = target.with_name(f"{count}-{target.name}")
            lazy.check_room(size)
            with opened() as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy, _PIECE)
            written.append(target)
        return written

    for inner in filter(is_archive, spill(path)):
        spill(inner)
        inner.unlink()


def _members(path: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes]] | None]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            limits.check_unpacked(path, sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                yield member.filename, member.file_size, None if member.is_dir() else partial(archive.open, member)
        return

    header: int | None = 0  # bytes of the entry's header that is being read, which tarfile holds whole

    class Bounded(gzip.GzipFile):
        def read(self, size: int | None = -1) -> bytes:
            nonlocal header
            if header is not None:
                limits.check_bytes(path, header := header + (size or 0), limits.HEADER_BYTES)
            return super().read(size)

    stream: Any = path.open("rb") if path.suffix.lower() == ".tar" else Bounded(path)
    with stream, tarfile.open(fileobj=stream, mode="r:") as bundle:
        extract: Any = bundle.extractfile
        for entry in bundle:
            header = None
            yield entry.name, max(entry.size, 0), partial(extract, entry) if entry.isfile() else None
            header = 0
