"""Arrays that stay on disk, and are read a window at a time."""

import itertools
import math
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import numpy as np

from hsitune.errors import UserError

IN_MEMORY_BYTES = 256 << 20
# Strips are a few rows high, so they would decode a taller block many times over.
TALL_BLOCK = 16
COPY_BYTES = 64 << 20

Window = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class LazyArray:
    """Indexes like an array, and gives copies in native byte order."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Window], np.ndarray]  # takes one slice for each axis: in bounds, not empty and with no step
    block: tuple[int, ...] = ()  # the shape that is stored in one piece, where known

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __getitem__(self, index: Any) -> np.ndarray:
        keys = list(index) if isinstance(index, tuple) else [index]
        rest = next((place for place, key in enumerate(keys) if key is Ellipsis), len(keys))
        keys[rest : rest + 1] = [slice(None)] * (self.ndim - len(keys) + (rest < len(keys)))
        window, within = zip(*(_bounds(key, size) for key, size in zip(keys, self.shape, strict=True)), strict=True)
        shape = [part.stop - part.start for part in window]
        values = self.read(window) if all(shape) else np.empty(shape, self.dtype)
        return values.astype(self.dtype, copy=False)[within]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def transpose(self, order: Sequence[int]) -> "LazyArray":
        def read(window: Window) -> np.ndarray:
            return self.read(tuple(window[axis] for axis in np.argsort(order))).transpose(order)

        block = self.block and tuple(self.block[axis] for axis in order)
        return LazyArray(tuple(self.shape[axis] for axis in order), self.dtype, read, block)


Array = np.ndarray | LazyArray


def _bounds(key: Any, size: int) -> tuple[slice, Any]:
    """The run of an axis that covers `key`, and the key within that run."""
    if isinstance(key, slice):
        picked = range(size)[key]
        low, high = sorted((picked[0], picked[-1])) if picked else (0, -1)
        return slice(low, high + 1), slice(None, None, picked.step)
    places = np.arange(size)[key]
    low, high = (int(places.min()), int(places.max())) if places.size else (0, -1)
    return slice(low, high + 1), places - low


def native(dtype: Any) -> np.dtype[Any]:
    return np.dtype(np.uint8) if np.dtype(dtype) == bool else np.dtype(dtype).newbyteorder("=")


def settled(cube: Any, tallest: int = TALL_BLOCK) -> Array:
    """A plain array, unless the cube is both large and on disk."""
    if isinstance(cube, LazyArray) and cube.nbytes > IN_MEMORY_BYTES:
        return _unpacked(cube) if cube.block and cube.block[0] > tallest else cube
    return np.ascontiguousarray(cube[...], native(cube.dtype))


def joined(cubes: Sequence[Any]) -> LazyArray:
    """The bands of several cubes of one size, in turn."""
    starts = np.cumsum([0, *(cube.shape[2] for cube in cubes)]).tolist()

    def read(window: Window) -> np.ndarray:
        rows, columns, bands = window
        parts = [
            cube[rows, columns, max(0, bands.start - start) : bands.stop - start]
            for cube, start in zip(cubes, starts, strict=False)
            if bands.start < start + cube.shape[2] and start < bands.stop
        ]
        return np.concatenate(parts, axis=-1)

    dtype = native(np.result_type(*{cube.dtype for cube in cubes}))
    return LazyArray((*cubes[0].shape[:2], starts[-1]), dtype, read, getattr(cubes[0], "block", ()))


def picked(cube: Any, bands: Sequence[int]) -> LazyArray:
    """Some of a cube's bands, in any order."""

    def read(window: Window) -> np.ndarray:
        return np.asarray(cube[window[0], window[1], list(bands[window[2]])])

    block = getattr(cube, "block", ())
    return LazyArray((*cube.shape[:2], len(bands)), native(cube.dtype), read, block and (*block[:2], len(bands)))


def part_of(cube: Any, rows: slice, columns: slice) -> LazyArray:
    """A window that lies within the cube."""

    def read(window: Window) -> np.ndarray:
        inner = (
            slice(part.start + at.start, part.stop + at.start)
            for part, at in zip(window, (rows, columns), strict=False)
        )
        return np.array(cube[(*inner, window[2])])

    return LazyArray((rows.stop - rows.start, columns.stop - columns.start, cube.shape[2]), native(cube.dtype), read)


def flipped(cube: Any, axes: Sequence[int]) -> LazyArray:
    def read(window: Window) -> np.ndarray:
        mirrored = [slice(size - part.stop, size - part.start) for part, size in zip(window, cube.shape, strict=True)]
        stored = cube[tuple(mirrored[axis] if axis in axes else part for axis, part in enumerate(window))]
        return np.flip(stored, tuple(axes))

    return LazyArray(cube.shape, native(cube.dtype), read, getattr(cube, "block", ()))


def squeezed(values: Array, axes: Sequence[int]) -> LazyArray:
    """Without these axes, which have a length of 1."""
    kept = [axis for axis in range(values.ndim) if axis not in axes]

    def read(window: Window) -> np.ndarray:
        return values[tuple(window[kept.index(axis)] if axis in kept else 0 for axis in range(values.ndim))]

    block = getattr(values, "block", ())
    return LazyArray(
        tuple(values.shape[axis] for axis in kept),
        native(values.dtype),
        read,
        block and tuple(block[axis] for axis in kept),
    )


def with_nan(cube: Any, fills: Sequence[Any]) -> LazyArray:
    """For no-data that one value cannot stand for. Each fill is a number, or a number for each band."""
    dtype = np.result_type(native(cube.dtype), np.float32)

    def read(window: Window) -> np.ndarray:
        values = np.array(cube[window], dtype)
        for fill in fills:
            with np.errstate(over="ignore"):
                values[values == np.broadcast_to(fill, cube.shape[2])[window[2]].astype(dtype)] = np.nan
        return values

    return LazyArray(cube.shape, dtype, read, getattr(cube, "block", ()))


def one_nodata(cube: Any, fills: Sequence[float | None]) -> tuple[Any, float | None]:
    """A cube and its no-data value, from that of each band."""
    if len(set(map(str, fills))) > 1:
        return with_nan(cube, [np.array([fill or None for fill in fills], float)]), 0 if 0 in fills else None
    return cube, fills[0] if fills else None


def mapped(file: IO[bytes], shape: tuple[int, ...], dtype: Any, offset: int = 0) -> LazyArray:
    """Raw values in an open file, which closes with the array. No map outlives a read, so none piles up pages."""
    lock = threading.Lock()

    def read(window: Window) -> np.ndarray:
        values = np.empty([part.stop - part.start for part in window], native(dtype))
        # A narrow window still brings in the pages of its whole lines.
        step = max(1, COPY_BYTES // math.prod((*values.shape[1:-1], *shape[1:][-1:], values.itemsize)))
        for start in range(0, len(values), step):
            with lock:  # NumPy seeks in the file to measure it
                whole = np.memmap(file, dtype, "r", offset, shape)
            values[start : start + step] = whole[window][start : start + step]
        return values

    weakref.finalize(read, file.close)
    return LazyArray(shape, native(dtype), read, line(shape))


def line(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The block of an array that is stored plainly, in C order."""
    return (1,) * (len(shape) - 1) + shape[-1:]


def check_room(size: int) -> None:
    if (free := shutil.disk_usage(tempfile.gettempdir()).free) < size:
        raise UserError(
            f"Unpacking the cube takes {size:,} bytes, and {tempfile.gettempdir()} has {free:,} free. Set TMPDIR to a "
            "larger disk, or save the cube as ENVI."
        )


def scratch_file(size: int) -> IO[bytes]:
    """A nameless temporary file, for unpacked values."""
    check_room(size)
    return tempfile.TemporaryFile()


class Store:
    """Keeps `count` cubes: in memory if all would fit, and otherwise in one temporary file, so that none stays open."""

    def __init__(self, count: int) -> None:
        self.count, self.size, self.lock = count, 0, threading.Lock()

    @cached_property
    def file(self) -> IO[bytes]:
        weakref.finalize(self, (file := scratch_file(0)).close)
        return file

    def keep(self, cube: Any) -> Any:
        if self.count == 1 or isinstance(cube, LazyArray) or cube.nbytes * self.count <= IN_MEMORY_BYTES:
            return cube
        shape, dtype, offset = cube.shape, cube.dtype, self.size
        check_room(cube.nbytes)
        self.size += self.file.write(cube.data)
        self.file.flush()

        def read(window: Window) -> np.ndarray:
            with self.lock:
                whole = np.memmap(self.file, dtype, "r", offset, shape)
            return np.array(whole[window])

        return LazyArray(shape, dtype, read)


def _unpacked(cube: LazyArray) -> LazyArray:
    """The same cube, copied to a band-sequential temporary file when it is first read."""
    source, lock = cube.transpose((2, 0, 1)), threading.Lock()
    copies: list[LazyArray] = []

    def read(window: Window) -> np.ndarray:
        with lock:
            if not copies:
                file = scratch_file(source.nbytes)
                file.truncate(source.nbytes)
                for bands, rows, columns in _pieces(source):
                    for band, plane in enumerate(source.read((bands, rows, columns)), bands.start):
                        np.memmap(file, source.dtype, "r+", 0, source.shape)[band, rows, columns] = plane
                copies.append(mapped(file, source.shape, source.dtype))
        return copies[0].read(window)

    return LazyArray(source.shape, source.dtype, read).transpose((1, 2, 0))


def _pieces(array: LazyArray) -> Iterator[Window]:
    """Windows of whole blocks that cover the array, grown from the last axis to about `COPY_BYTES`."""
    steps = list(array.block)
    for axis in reversed(range(array.ndim)):
        times = max(1, COPY_BYTES // (math.prod(steps) * array.dtype.itemsize))
        steps[axis] = min(steps[axis] * times, array.shape[axis])
    runs = (
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for step, size in zip(steps, array.shape, strict=True)
    )
    return itertools.product(*runs)
