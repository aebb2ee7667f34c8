"""Files of named arrays: MATLAB, HDF5, .npy and .npz. Nothing is ever unpickled."""

import math
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.formats.detect import File, reading
from hsitune.data.lazy import Array, LazyArray, Window
from hsitune.errors import UserError

_MATLAB_NUMBERS = {"double": "float64", "single": "float32", "logical": "uint8"}
_MATLAB_NUMBERS |= {name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}
_LISTED = 30


@dataclass(frozen=True, eq=False)
class Variable:
    """An array of real numbers."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    load: Callable[[], Array]
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.name} ({'×'.join(map(str, self.shape)) or 'scalar'} {self.dtype})"


def variables(file: File) -> list[Variable]:
    with reading(file.path):
        if file.format in ("HDF5", "MATLAB v7.3"):
            return _hdf5(file.path, matlab=file.format != "HDF5")
        return list({"MATLAB v5": _matlab, "npy": _npy, "npz": _npz}[file.format](file.path))


def choose(file: File, found: Sequence[Variable], role: str, *tests: Callable[[Variable], bool]) -> Variable:
    """The variable that the file's key names, or else the only one to pass the first test that any passes."""
    if not found:
        raise UserError(f"{file.path} holds no array of real numbers. Save the {role} as a plain numeric array.")
    if file.key:
        fitting = [variable for variable in found if _spelling(variable.name) == _spelling(file.key)]
        fault = f"has no numeric array {file.key!r}"
    else:
        fitting = next(filter(None, ([variable for variable in found if test(variable)] for test in tests)), [])
        fault = f"has {len(fitting) or 'no'} arrays that could be the {role}"
    if len(fitting) == 1:
        return fitting[0]
    shown = fitting or sorted(found, key=lambda variable: -variable.size)
    listing = ", ".join(map(str, shown[:_LISTED])) + (", ..." if len(shown) > _LISTED else "")
    remedy = f"Name one, as in {file.path.name}:{shown[0].name}." if fitting or file.key else "Check the file."
    raise UserError(f"{file.path} {fault}: it holds {listing}. {remedy}")


def _spelling(name: str) -> str:
    return name.strip("/ ").replace("/", ".").replace("[0]", "")


def _matlab(path: Path) -> Iterator[Variable]:
    from scipy.io import loadmat, whosmat

    def load(name: str, size: int) -> np.ndarray:
        limits.check_bytes(path, size, limits.HELD_BYTES)
        with reading(path):
            values = loadmat(path, variable_names=[name], appendmat=False)[name]
        if values.dtype.kind == "c":
            raise UserError(f"{path}:{name} holds complex numbers. Give reflectance or radiance.")
        return values

    for name, shape, kind in whosmat(path, appendmat=False):
        if dtype := _MATLAB_NUMBERS.get(kind):
            yield Variable(name, shape, dtype, partial(load, name, math.prod(shape) * np.dtype(dtype).itemsize))
        elif kind in ("struct", "cell"):
            yield from _members(name, load(name, 8 * math.prod(shape)))


def _members(name: str, value: Any) -> Iterator[Variable]:
    """The arrays inside structs and cells, with names such as `hsi.Lidar[0].z`."""
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.kind in "buif":
        yield Variable(name, value.shape, value.dtype.name, lambda: value)
    elif value.dtype.kind in "OV":
        for place, element in enumerate(value.ravel("F")):
            prefix = name if value.size == 1 else f"{name}[{place}]"
            for member in value.dtype.names or ():
                yield from _members(f"{prefix}.{member}", element[member])
            yield from _members(prefix, element)


def _hdf5(path: Path, matlab: bool) -> list[Variable]:
    import h5py

    root, found = h5py.File(path, "r"), []

    def visit(name: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset) or name.startswith("#") or node.shape is None:
            return
        name = name.replace("/", ".") if matlab else name
        if matlab and h5py.check_ref_dtype(node.dtype) and name.count("[") < 4:  # a cell or an array of structs
            limits.check_bytes(path, node.nbytes, limits.HEADER_BYTES)
            for place, reference in enumerate(node[()].ravel()):
                prefix, target = name if node.size == 1 else f"{name}[{place}]", root[reference]
                visit(prefix, target)
                if isinstance(target, h5py.Group):
                    target.visititems(lambda inner, member, prefix=prefix: visit(f"{prefix}/{inner}", member))
            return
        kind = np.asarray(node.attrs.get("MATLAB_class", "double")).astype(str).item()
        if node.dtype.kind in "buif" and kind in _MATLAB_NUMBERS and "MATLAB_empty" not in node.attrs:
            shape = node.shape[::-1] if matlab else node.shape
            found.append(Variable(name, shape, node.dtype.name, partial(_dataset, path, node, matlab), node.attrs))

    root.visititems(visit)
    return found


def _dataset(path: Path, node: Any, matlab: bool) -> LazyArray:
    def read(window: Window) -> np.ndarray:
        with reading(path):
            return np.asarray(node[window])

    values = LazyArray(node.shape, lazy.native(node.dtype), read, node.chunks or lazy.line(node.shape))
    return values.transpose(range(values.ndim)[::-1]) if matlab else values


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)


def _npy_values(path: Path, stream: IO[bytes]) -> LazyArray:
    stream.seek(0)
    shape, fortran, dtype = _npy_header(stream)
    offset, actual = stream.tell(), stream.seek(0, 2)
    limits.check_whole(path, actual, offset + math.prod(shape) * dtype.itemsize)
    if fortran:
        return lazy.mapped(stream, shape[::-1], dtype, offset).transpose(range(len(shape))[::-1])
    return lazy.mapped(stream, shape, dtype, offset)


def _npy(path: Path) -> Iterator[Variable]:
    with path.open("rb") as stream:
        shape, _, dtype = _npy_header(stream)
    if dtype.hasobject:
        raise UserError(f"{path} holds pickled Python objects, which could run code. Save a plain numeric array.")
    if dtype.kind in "buif":
        yield Variable(path.stem, shape, dtype.name, lambda: _npy_values(path, path.open("rb")))


def _npz(path: Path) -> Iterator[Variable]:
    def load(member: zipfile.ZipInfo) -> LazyArray:
        limits.check_bytes(path, member.file_size, limits.CUBE_BYTES)
        copy = lazy.scratch_file(member.file_size)
        with reading(path), zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            shutil.copyfileobj(stream, copy, 1 << 20)
        return _npy_values(path, copy)

    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                with archive.open(member) as stream:
                    shape, _, dtype = _npy_header(stream)
                if dtype.kind in "buif":
                    yield Variable(member.filename[:-4], shape, dtype.name, partial(load, member))
