"""Labels inside a zip archive: a zipped Shapefile, a KMZ, a workbook."""

import zipfile
from pathlib import Path, PurePosixPath

from hsitune.data import limits
from hsitune.data.formats.detect import File, shape_members
from hsitune.errors import UserError

FREE_BYTES = 32 << 20  # it may always unpack to this; less than for a cube, as labels are held in memory


def checked(path: Path) -> zipfile.ZipFile:
    """Open, unless it would unpack to too much."""
    archive = zipfile.ZipFile(path)
    size, count = sum(member.file_size for member in archive.infolist()), len(archive.infolist())
    limit = min(limits.LABEL_TEXT_BYTES, max(FREE_BYTES, limits.UNPACKED_TIMES * path.stat().st_size))
    if size > limit or count > limits.ARCHIVE_FILES:
        raise UserError(
            f"{path} unpacks to {size:,} bytes in {count:,} files, and the limit for it is {limit:,} bytes in "
            f"{limits.ARCHIVE_FILES:,}. Unpack it yourself, and name the file of labels."
        )
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise UserError(f"{path} has a password. Unpack it, and name the file of labels.")
    return archive


def unpack_shapes(file: File, folder: Path) -> tuple[Path, str | None]:
    """The file of shapes that the archive holds or its key names, and what is left of the key."""
    with checked(file.path) as archive:
        names = shape_members(archive.namelist())
        if file.path.suffix.lower() == ".kmz":  # the first is the document, which may link to the others
            names = names[:1]
        named = [name for name in names if file.key in (str(name), name.name, name.stem)]
        if len(named or names) != 1:
            listing = ", ".join(map(str, names)) or "(none)"
            raise UserError(f"{file.path} has these files of shapes: {listing}. Name one, as {file.path.name}:NAME.")
        (chosen,) = named or names
        for member in archive.infolist():  # with its companions, or if it is a folder, its files
            name = PurePosixPath(member.filename)
            beside = name.parent == chosen.parent and name.stem == chosen.stem
            if not member.is_dir() and (beside or name.parent == chosen):
                member.filename = name.name if beside else f"{chosen.name}/{name.name}"
                archive.extract(member, folder)
    return folder / chosen.name, None if named else file.key
