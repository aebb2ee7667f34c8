"""Files of named arrays: MATLAB, HDF5, netCDF, .npy and .npz. Nothing is ever unpickled."""

import math
import re
import shutil
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from hsitune.data import lazy, limits
from hsitune.data.formats.detect import File, reading
from hsitune.data.formats.metadata import BANDS, WAVELENGTHS, as_numbers, lowered
from hsitune.data.lazy import Array, LazyArray, Window
from hsitune.errors import UserError

_MATLAB_NUMBERS = {"double": "float64", "single": "float32", "logical": "uint8"}
_MATLAB_NUMBERS |= {name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}
_AXES = ("axes", "dims", "dimensions", "dimension labels", "dimension names", "dimensionnames", "array dimensions")
_LISTED = 30


class Unclear(UserError):
    """The file is sound, and the array to take is not known."""


@dataclass(frozen=True, eq=False)
class Variable:
    """An array of real numbers."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    load: Callable[[], Array]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    inherited: Mapping[str, Any] = field(default_factory=dict)  # the attributes of the groups that it lies in
    dimensions: tuple[str, ...] = ()  # a name for each axis, or none

    @property
    def leaf(self) -> str:
        return re.split("[./]", self.name)[-1]

    def distance(self, other: "Variable") -> int:
        """How many groups lie between the two."""
        ours, theirs = (
            {each.name[: mark.start()] for mark in re.finditer("[./]", each.name)} for each in (self, other)
        )
        return len(ours ^ theirs)

    def nearest(self, others: Sequence["Variable"]) -> "Variable | None":
        return min(others, key=self.distance, default=None)

    def squeezed(self) -> "Variable":
        """Down to three axes, without such as a single time."""
        single = [axis for axis, length in enumerate(self.shape) if length == 1][: max(0, len(self.shape) - 3)]
        if not single:
            return self
        shape = tuple(length for axis, length in enumerate(self.shape) if axis not in single)
        names = tuple(name for axis, name in enumerate(self.dimensions) if axis not in single)
        return replace(self, shape=shape, dimensions=names, load=lambda: lazy.squeezed(self.load(), single))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.name} ({'×'.join(map(str, self.shape)) or 'scalar'} {self.dtype})"


def variables(file: File) -> list[Variable]:
    if (values := file.values) is not None:
        return [Variable("array", values.shape, values.dtype.name, lambda: values).squeezed()]
    with reading(file.path):
        if file.format in ("HDF5", "MATLAB v7.3"):
            found = _hdf5(file.path, matlab=file.format != "HDF5")
        else:
            found = list({"MATLAB v5": _matlab, "netCDF 3": _netcdf, "npy": _npy, "npz": _npz}[file.format](file.path))
    return [variable.squeezed() for variable in found]


def texts(file: File, group: str) -> dict[str, str]:
    """The small datasets in an HDF5 group, which may hold text."""
    import h5py

    with h5py.File(file.path, "r") as root:
        links: Any = root[group] if isinstance(root.get(group), h5py.Group) else {}
        nodes = {name: links[name] for name in links if isinstance(links.get(name, getlink=True), h5py.HardLink)}
        small = {name: node for name, node in nodes.items() if 0 < getattr(node, "nbytes", 0) < limits.HEADER_BYTES}
        return {name: as_text(node[()]) for name, node in small.items()}


def as_text(value: Any) -> str:
    """Of an attribute, which may be bytes, a number, or an array of either."""
    words = np.ravel(value).tolist()
    return ", ".join(word.decode(errors="replace") if isinstance(word, bytes) else str(word) for word in words)


def choose(file: File, found: Sequence[Variable], role: str, *tests: Callable[[Variable], bool]) -> Variable:
    """The variable that the file's key names, or else the only one to pass the first test that any passes."""
    if not found:
        raise UserError(f"{file.path} holds no array of real numbers. Save the {role} as a plain numeric array.")
    if file.key:
        fitting = [variable for variable in found if spelling(variable.name) == spelling(file.key)]
        fault = f"has no numeric array {file.key!r}"
    else:
        fitting = next(filter(None, ([variable for variable in found if test(variable)] for test in tests)), [])
        fault = f"has {len(fitting) or 'no'} arrays that could be the {role}"
    if len(fitting) == 1:
        return fitting[0]
    shown = fitting or sorted(found, key=lambda variable: -variable.size)
    listing = ", ".join(map(str, shown[:_LISTED])) + (", ..." if len(shown) > _LISTED else "")
    remedy = f"Name one, as in {file.path.name}:{shown[0].name}." if fitting or file.key else "Check the file."
    raise Unclear(f"{file.path} {fault}: it holds {listing}. {remedy}")


def spelling(name: str) -> str:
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
        about = _attributes(node)
        if as_text(about.get("NAME", "")).startswith("This is a netCDF dimension but not"):
            return
        kind = as_text(about.get("MATLAB_class", "double"))
        is_mapping = "grid_mapping_name" in about and not node.shape  # of any type
        if (node.dtype.kind in "buif" or is_mapping) and kind in _MATLAB_NUMBERS and "MATLAB_empty" not in about:
            shape, load = node.shape[::-1] if matlab else node.shape, partial(_dataset, path, node, matlab)
            found.append(Variable(name, shape, node.dtype.name, load, about, above(name), _dimensions(node, about)))
        elif (
            (WAVELENGTHS.search(name) or BANDS.fullmatch(name))
            and node.dtype.kind in "SO"
            and node.nbytes < limits.HEADER_BYTES
        ):
            centres = as_numbers(node[()])
            found.append(Variable(name, centres.shape, "float64", lambda: centres, about))

    @cache
    def above(name: str) -> dict[str, Any]:
        group = "" if matlab else name.rpartition("/")[0]
        return (above(group) if group else {}) | (_attributes(root[group]) if group else top)

    top = _attributes(root)
    root.visititems(visit)
    return found


def _attributes(node: Any) -> dict[str, Any]:
    about = {}
    for name in node.attrs:
        with suppress(OSError, TypeError):  # of a type that NumPy lacks
            about[name] = node.attrs[name]
    return about


def _dimensions(node: Any, about: Mapping[str, Any]) -> tuple[str, ...]:
    """From netCDF's dimension scales, HDF5's labels, or an attribute that lists the axes."""
    if node.ndim < 2:
        return ()
    with suppress(RuntimeError):  # a scale that a copy left behind
        names = tuple((axis[0].name or "").rpartition("/")[2] if len(axis) else axis.label for axis in node.dims)
        if any(names):
            return names
    listed = (as_text(value) for name, value in lowered(about).items() if name in _AXES)
    for text in listed:
        words = re.findall(r"\w+", text)
        if len(words := list(words[0]) if len(words) == 1 else words) == node.ndim:
            return tuple(words)
    return ()


def _netcdf(path: Path) -> Iterator[Variable]:
    """The classic formats. The file is mapped anew for each read, so that no map piles up pages."""
    from scipy.io import netcdf_file

    warnings.filterwarnings("ignore", "Cannot close a netcdf_file")  # the map closes with its last array

    def read(name: str, dtype: np.dtype[Any], window: Window) -> np.ndarray:
        with reading(path), netcdf_file(path, mmap=True) as root:
            return np.array(root.variables[name].data[window]).view(dtype)

    def attributes(node: Any) -> dict[str, Any]:
        """SciPy sets them on the object, among its own."""
        kinds = bytes | np.number | np.ndarray
        return {name: value for name, value in vars(node).items() if isinstance(value, kinds) and name != "data"}

    with netcdf_file(path, mmap=True) as root:
        top = {name: value for name, value in attributes(root).items() if not name.startswith("_")}
        for name, stored in root.variables.items():
            about, shape, dtype = attributes(stored), stored.data.shape, stored.data.dtype
            if as_text(about.get("_Unsigned", "")) == "true":
                dtype = np.dtype(dtype.str.replace("i", "u"))
            if dtype.kind in "uif" or not shape:  # a scalar of any type may carry the CRS
                load = partial(LazyArray, shape, lazy.native(dtype), partial(read, name, dtype), lazy.line(shape))
                yield Variable(name, shape, dtype.name, load, about, top, stored.dimensions)


def _dataset(path: Path, node: Any, matlab: bool) -> LazyArray:
    def read(window: Window) -> np.ndarray:
        with reading(path):
            return np.asarray(node[window or ...])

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
        limits.check_unpacked(path, member.file_size)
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
