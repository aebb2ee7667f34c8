"""The wavelengths and bad bands that a file of named arrays keeps beside its cube."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hsitune.data import limits
from hsitune.data.formats import cf
from hsitune.data.formats.containers import Variable, as_text
from hsitune.data.formats.metadata import (
    BANDS,
    NOT_WAVELENGTHS,
    WAVELENGTHS,
    as_numbers,
    from_names,
    is_spectral,
    lowered,
    nanometres,
    widths,
)

_GOOD = re.compile(r"^(bbl|bad[_ ]?bands?[_ ]?list|(good|valid)[_ ]?(wave\w*|bands?))$", re.IGNORECASE)
_FWHM = re.compile(r"fwhm", re.IGNORECASE)

Listed = tuple[str, np.ndarray, str]  # a name, values and their unit


def _lists(found: Sequence[Variable], cube: Variable, pattern: re.Pattern[str]) -> Iterator[Listed]:
    """The vectors and attributes with such a name, nearest to the cube first."""
    about = lowered({**cube.inherited, **cube.attributes})
    usual = as_text(about.get("wavelength units", about.get("wavelength unit", "")))
    yield from ((name, as_numbers(cube.attributes[name]), usual) for name in filter(pattern.search, cube.attributes))
    for vector in sorted(found, key=cube.distance):
        if pattern.search(vector.leaf) and vector.size == max(vector.shape, default=0) <= limits.BANDS:
            yield vector.name, cf.values_of(vector), _unit(vector) or usual
    yield from ((name, as_numbers(cube.inherited[name]), usual) for name in filter(pattern.search, cube.inherited))


def _unit(vector: Variable) -> str:
    about = lowered(vector.attributes)
    return as_text(about.get("units", about.get("unit", "")))


def _wavelength_lists(found: Sequence[Variable], cube: Variable) -> list[Listed]:
    lists = _lists(found, cube, WAVELENGTHS)
    return [each for each in lists if len(each[1]) > 1 and not NOT_WAVELENGTHS.search(re.split("[./]", each[0])[-1])]


def _unnamed(found: Sequence[Variable], cube: Variable, axis: int) -> Iterator[Listed]:
    """Wavelengths under another name: in a coordinate, a vector that is said to hold them, or the bands' names."""
    coordinate = cf.coordinate(found, cube, axis)
    for vector in sorted(found, key=cube.distance):
        title = " ".join(as_text(vector.attributes.get(key, "")) for key in ("standard_name", "long_name"))
        said = WAVELENGTHS.search(title) and not NOT_WAVELENGTHS.search(f"{vector.leaf} {title}")
        likely = said or vector is coordinate or BANDS.fullmatch(vector.leaf)
        fits = vector.size == max(vector.shape, default=0) == cube.shape[axis]
        if likely and fits and is_spectral(values := cf.values_of(vector), _unit(vector)):
            yield vector.name, values, _unit(vector)
    names = [as_text(name) for name in np.ravel(cube.attributes.get("long_name", ()))]  # as rioxarray keeps them
    if len(names) == cube.shape[axis] and (fields := from_names(names)):
        yield "long_name", as_numbers(fields["wavelength"]), fields["wavelength units"]


def band_axis(found: Sequence[Variable], cube: Variable) -> int | None:
    """The one axis that is as long as a list of wavelengths."""
    lengths = {len(values) for _, values, _ in _wavelength_lists(found, cube)}
    axes = [axis for axis, length in enumerate(cube.shape) if length in lengths]
    return axes[0] if len(axes) == 1 else None


def band_facts(found: Sequence[Variable], cube: Variable, axis: int) -> dict[str, Any]:
    """A `Scene`'s wavelengths, bad bands and notes. `axis` is the bands'."""
    bands, lists, notes = cube.shape[axis], _wavelength_lists(found, cube), []
    lists += _unnamed(found, cube, axis)
    centres = next(filter(None, (nanometres(values, unit) for _, values, unit in lists if len(values) == bands)), None)
    if lists and not centres:
        name, values, _ = min(lists, key=lambda each: len(each[1]) != bands)
        fault = "holds no wavelengths" if len(values) == bands else f"has {len(values)} entries for {bands} bands"
        notes.append(f"The file's {name} {fault}, and is ignored.")
    tables = (each for each in found if WAVELENGTHS.search(each.leaf) and len(each.shape) == 2 and each is not cube)
    if not lists and (table := next(tables, None)):
        notes.append(f"The file's {table} is not one list of wavelengths, and is ignored.")
    flags = (values for _, values, _ in _lists(found, cube, _GOOD) if len(values) == bands and set(values) <= {0, 1})
    bad = np.flatnonzero(next(flags, np.ones(bands)) == 0)
    fwhm = next(filter(None, (widths(values, centres) for _, values, _ in _lists(found, cube, _FWHM))), None)
    return {"wavelengths": centres, "fwhm": fwhm, "bad_bands": tuple(bad.tolist()), "notes": tuple(notes)}
