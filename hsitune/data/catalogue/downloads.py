"""The cache of public files, and fetching them into it."""

import os
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from hsitune.errors import UserError
from hsitune.files import replacing

CACHE_VARIABLE = "HSITUNE_CACHE"
_TIMEOUT = 30  # seconds of silence


@dataclass(frozen=True)
class Download:
    name: str
    sha256: str | None  # None where no hash is published
    urls: tuple[str, ...] = ()  # mirrors, in order
    archive: "Download | None" = None  # the zip that holds it
    page: str = ""  # where a person can get it


def cache() -> Path:
    import pooch

    return Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("hsitune")).expanduser().absolute()


def fetch(file: Download, folder: str) -> Path:
    """The checked file in this folder of the cache. One that is there already is never replaced."""
    import pooch

    path = cache() / folder / file.name
    try:
        if not path.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            if file.archive:
                _extract(fetch(file.archive, folder), path)
            else:
                _download(file, path)
        found = pooch.file_hash(str(path))
    except OSError as error:
        raise UserError(f"Cannot use {path}: {error.strerror}. Set {CACHE_VARIABLE} to another folder.") from None
    if file.sha256 not in (None, found):
        raise UserError(
            f"{path} is not the catalogue's file: its SHA-256 is {found}, not {file.sha256}. Remove or replace it; or "
            "to use it as it is, name it in data.cube or data.labels."
        )
    return path


def _download(file: Download, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    failures = []
    for url in file.urls:
        try:
            downloader = pooch.HTTPDownloader(progressbar=True, timeout=_TIMEOUT, chunk_size=1 << 16)
            pooch.retrieve(url, file.sha256, path.name, path.parent, downloader=downloader)
            with path.open("rb") as fetched:
                if not fetched.read(64).lstrip().startswith(b"<"):
                    return
            path.unlink()
            failures.append(f"{url} (a web page, not the file)")
        except ValueError:
            failures.append(f"{url} (not the pinned SHA-256)")
        except OSError as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            failures.append(f"{url} ({f'HTTP {status}' if status else error.strerror or type(error).__name__})")
    cause = f"could not be downloaded from {' or '.join(failures)}" if failures else "is given out through a form"
    raise UserError(f"{file.name} {cause}. Get it from {file.page or 'a browser'}, and save it as {path}")


def _extract(archive: Path, path: Path) -> None:
    with zipfile.ZipFile(archive) as members:
        names = [name for name in members.namelist() if PurePosixPath(name).name.lower() == path.name.lower()]
        if not names:
            raise UserError(f"{archive} does not hold {path.name}. Get that file, and save it as {path}")
        with members.open(names[0]) as member, replacing(path) as scratch, scratch.open("wb") as copy:
            shutil.copyfileobj(member, copy)
