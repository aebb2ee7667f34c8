"""The most that a file may hold or claim. Each limit is checked before the memory for it is asked for."""

import math
from pathlib import Path

from hsitune.errors import UserError

BANDS = 4096
PIXELS = 500_000_000
CLASSES = 256
LIDAR_CHANNELS = 64
CUBE_BYTES = 512 << 30
HELD_BYTES = 4 << 30  # of what must be in memory at once: labels, LiDAR, a MATLAB v5 variable
HEADER_BYTES = 4 << 20
METADATA_BYTES = 32 << 20  # of a product's XML
UNPACKED_BYTES = 256 << 20  # beyond this, an archive may unpack to no more than UNPACKED_TIMES its size
UNPACKED_TIMES = 200
ARCHIVE_FILES = 10_000
LABEL_TEXT_BYTES = 512 << 20


def check_bytes(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"{path} holds or claims {size:,} bytes, and the limit is {limit:,}. Check that it is the right file, "
            "and crop it if so."
        )


def check_unpacked(path: Path, size: int) -> None:
    packed = path.stat().st_size
    if size > (limit := min(CUBE_BYTES, max(UNPACKED_BYTES, UNPACKED_TIMES * packed))):
        raise UserError(
            f"{path} has {packed:,} bytes and would unpack to {size:,} or more, and the limit is {limit:,}. If that "
            "is right, unpack it yourself and name the cube."
        )


def check_whole(path: Path, actual: int, expected: int) -> None:
    if actual < expected:
        raise UserError(f"{path} has {actual:,} bytes, but its header describes {expected:,}. Copy or save it again.")


def check_shape(path: Path, shape: tuple[int, ...], itemsize: int) -> None:
    """`shape` is rows × columns × bands."""
    rows, columns, bands = shape
    claim = f"{path} has {rows:,} rows, {columns:,} columns and {bands:,} bands"
    if min(shape) < 1:
        raise UserError(f"{claim}, so it holds nothing. Check that it is the right file.")
    if bands > BANDS:
        raise UserError(f"{claim}, and the limit is {BANDS:,} bands. Check its header, or set data.axes.")
    if rows * columns > PIXELS:
        raise UserError(f"{claim}, and the limit is {PIXELS:,} pixels. Check its header, or cut it into tiles.")
    check_bytes(path, math.prod(shape) * itemsize, CUBE_BYTES)


def check_classes(path: object, count: int) -> None:
    if count > CLASSES:
        raise UserError(
            f"{path} has {count:,} different values, and the limit is {CLASSES} classes. Heights (LiDAR), abundances "
            "and object numbers are not labels: give one whole number or name for each class."
        )
