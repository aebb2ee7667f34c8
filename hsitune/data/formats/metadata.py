"""What the field's conventions say about a cube's bands and a map's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hsitune.data.units import factor

_NANOMETRES = {"nm": 1, "nano": 1, "mm": 1e6, "milli": 1e6, "cm": 1e7, "centi": 1e7, "angs": 0.1}


@dataclass(frozen=True)
class Legend:
    names: dict[int, str] = field(default_factory=dict)
    colours: dict[int, tuple[int, int, int]] = field(default_factory=dict)


def items(text: str) -> list[str]:
    """The entries of an ENVI list, with or without its braces."""
    text = text.strip().removeprefix("{").removesuffix("}").strip().removesuffix(",")
    return [" ".join(item.split()) for item in text.split(",")] if text else []


def numbers(text: str) -> list[float] | None:
    """None if the list holds anything else."""
    try:
        return [float(word) for item in items(text) for word in item.split()]
    except ValueError:
        return None


def nanometres(values: Sequence[float] | np.ndarray, units: str = "") -> tuple[float, ...] | None:
    """None where the values are not wavelengths. With no unit, values under 100 are micrometres."""
    centres, units = np.asarray(values, np.float64).ravel(), units.strip().lower()
    if units.startswith(("index", "ghz", "mhz")) or not (np.isfinite(centres).all() and centres.max() > 0):
        return None
    factor = next((factor for prefix, factor in _NANOMETRES.items() if units.startswith(prefix)), None)
    if units.startswith(("wavenumber", "cm-1")):
        centres, factor = 1e7 / centres, 1
    elif units in ("m", "meters", "metres"):
        factor = 1e9
    elif factor is None:
        if len(centres) > 2 and centres[0] in (0, 1) and (np.diff(centres) == 1).all():  # band numbers
            return None
        factor = 1000 if centres.max() < 100 else 1
    return tuple(np.round(centres * factor, 4).tolist())


def calibration(
    gains: Sequence[float] | np.ndarray, offsets: Sequence[float] | np.ndarray, bands: int
) -> dict[str, Any]:
    """A `Scene`'s scale and offset, from one number for all bands or one for each. Either list may be empty."""
    for name, values in (("gains", gains), ("offsets", offsets)):
        if not np.isfinite(values).all() or (len(set(values)) > 1 and len(values) != bands):
            raise ValueError(f"its {len(values)} {name} are not a number for each of its {bands} bands")
    return {"scale": factor([gain or 1 for gain in gains], 1), "offset": factor(offsets, 0)}


def band_facts(fields: Mapping[str, str], bands: int) -> dict[str, Any]:
    """A `Scene`'s wavelengths, bad bands, scale, offset and notes, from fields named as in an ENVI header."""
    notes = []

    def per_band(key: str) -> list[float]:
        values = numbers(fields.get(key, ""))
        if values is not None and len(values) in (0, bands):
            return values
        fault = "an entry that is not a number" if values is None else f"{len(values)} entries for {bands} bands"
        notes.append(f"The file's {key} list has {fault}, and is ignored.")
        return []

    def stated(key: str) -> np.ndarray:
        if (values := numbers(fields.get(key, ""))) is None:
            raise ValueError(f"`{key}` is {fields[key][:40]!r}, which is not a list of numbers")
        return np.array(values)

    centres = per_band("wavelength")
    kind = (
        "data" if "data gain values" in fields or "data reflectance gain values" not in fields else "data reflectance"
    )
    gains, offsets = stated(f"{kind} gain values"), stated(f"{kind} offset values")
    divisor = next((value for value in stated("reflectance scale factor") if 0 < value < np.inf), 1)
    if kind != "data" or (len(gains) and np.allclose(gains * divisor, 1)):  # the gains say it already
        divisor = 1
    bad = {band for band, good in enumerate(per_band("bbl")) if not good}
    bad.update(np.flatnonzero(gains == 0).tolist() if gains.any() else ())
    return calibration((gains if gains.any() else np.ones(1)) / divisor, offsets / divisor, bands) | {
        "wavelengths": nanometres(centres, fields.get("wavelength units", "")) if centres else None,
        "bad_bands": tuple(sorted(bad)),
        "notes": tuple(notes),
    }
