"""What the field's conventions say about a cube's bands and a map's classes."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hsitune.data.scene import Scene
from hsitune.data.units import factor

_NANOMETRES = {"nm": 1, "nano": 1, "mm": 1e6, "milli": 1e6, "cm": 1e7, "centi": 1e7, "angs": 0.1, "å": 0.1}
_NANOMETRES |= dict.fromkeys(("um", "µm", "μm", "micro"), 1000)
_UNIT = r"nm|nanomet\w*|[uµμ]m|micro\w*"
WAVELENGTHS = re.compile(r"wave?_?len?g|wvl|lambda|band[_ ]?cent|^(wl|wav|wave|cwl?)s?$", re.IGNORECASE)
BANDS = re.compile(r"bands?", re.IGNORECASE)  # which may hold their numbers instead
# Other lists whose names speak of wavelengths.
NOT_WAVELENGTHS = re.compile(
    r"good|bad|flag|mask|valid|used|fwhm|width|unit|index|indices|uncert|err|bound|bnds|range|shift|min|max",
    re.IGNORECASE,
)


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


def as_numbers(value: Any) -> np.ndarray:
    """An attribute's numbers, also where it spells them out. None of them if it holds anything else."""
    values = np.ravel(value)
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        return values.astype(str).astype(float)  # the decimals that were meant
    if values.dtype.kind in "buif":
        return values.astype(float)
    words = (word.decode(errors="replace") if isinstance(word, bytes) else str(word) for word in values.tolist())
    return np.array(numbers(re.sub(rf"[][()]|{_UNIT}", " ", ",".join(words))) or ())


def lowered(fields: Mapping[str, Any]) -> dict[str, Any]:
    """With keys as in an ENVI header."""
    return {" ".join(str(name).lower().replace("_", " ").split()): value for name, value in fields.items()}


def is_spectral(values: np.ndarray, units: str = "") -> bool:
    """Whether numbers that go with the bands, under no telling name, are wavelengths and not the bands' numbers."""
    if re.fullmatch(_UNIT, units.strip(), re.IGNORECASE):
        return True
    if units or len(values) < 2 or len(set(values)) < len(values) or (np.diff(values) == 1).all():
        return False
    in_nanometres = values.min() >= 200 and values.max() < 20_000 and (values.max() > 450 or (values % 1).any())
    return bool(in_nanometres or (values.min() >= 0.2 and values.max() < 20 and (values % 0.5).any()))


def from_names(names: Sequence[str]) -> dict[str, str]:
    """The wavelength fields of bands or files with names such as `Band 3 (450.5 nm)` or `450_5nm`.

    With no unit, they come from the last number that differs between the names, if it can only be a wavelength.
    """
    names = [re.sub(r"(?i)(?<![\d.])(\d{3,4})[_p,](\d\d?_?nm)", r"\1.\2", name) for name in names]
    marked = [re.search(rf"(?<!\d)(\d+(?:\.\d+)?)[\s_]*({_UNIT})(?![a-z])", name, re.IGNORECASE) for name in names]
    if names and all(marked):
        centres, units = zip(*(match.groups() for match in marked if match), strict=True)
        return {"wavelength": ",".join(centres), "wavelength units": units[0]}
    found = zip(*(re.findall(r"\d+(?:\.\d+)?", name)[::-1] for name in names), strict=False)
    bare = next((each for each in found if len(set(each)) > 1), ())
    years = all(re.fullmatch(r"(19[7-9]|20[0-4])\d", number) for number in bare)
    if not years and is_spectral(np.array(bare, float)):
        return {"wavelength": ",".join(bare), "wavelength units": ""}
    return {}


def described(text: str) -> dict[str, str]:
    """The fields in a TIFF's description: JSON, as tifffile writes it, OME's XML, or a line with the wavelengths."""
    if centres := re.findall(r'<Channel [^<>]*?EmissionWavelength="([^"]*)"', text):
        units = re.findall(r'EmissionWavelengthUnit="([^"]*)"', text)
        return {"wavelength": ",".join(centres), "wavelength units": units[0] if units else "nm"}
    if "<OME" in text:
        return from_names(re.findall(r'<Channel [^<>]*?\bName="([^"]*)"', text))
    with suppress(ValueError, TypeError, RecursionError):
        about = lowered(dict(json.loads(text, object_hook=_flattened)))
        fields = {name: str(value).strip("[]").replace("'", "") for name, value in about.items() if value is not None}
        return with_wavelength(fields)
    lines = re.findall(r"(?m)^([\w ()]{1,40})[=:][ \t]*(\{[^{}]*\}|.*)", text)
    return with_wavelength(lowered({key: value.strip("[]() ") for key, value in lines if WAVELENGTHS.search(key)}))


def _flattened(node: dict[str, Any]) -> dict[str, Any]:
    """With the wavelengths of the objects inside it."""
    inner = (item for value in node.values() if isinstance(value, dict) for item in value.items())
    return {key: value for key, value in inner if WAVELENGTHS.search(key)} | node


def with_wavelength(fields: Mapping[str, str]) -> dict[str, str]:
    """The same fields, with the list and its unit under their usual keys, however the file names them."""
    names = (name for name in fields if WAVELENGTHS.search(name) and not NOT_WAVELENGTHS.search(name))
    if not (name := "wavelength" if "wavelength" in fields else next(names, None)):
        return dict(fields)
    mark = re.search(rf"(?<![a-z])({_UNIT})(?![a-z])", f"{name} {fields[name][:40]}", re.IGNORECASE)
    units = mark[1] if mark else fields.get("wavelength units", fields.get("wavelength unit", ""))
    return {**fields, "wavelength": re.sub(_UNIT, "", fields[name], flags=re.IGNORECASE), "wavelength units": units}


def nanometres(values: Sequence[Any] | np.ndarray, units: str = "") -> tuple[float, ...] | None:
    """None where the values are not wavelengths. With no unit, values under 100 are micrometres."""
    centres, units = as_numbers(values), units.strip(" {}").lower()
    if units.startswith(("index", "ghz", "mhz")) or not (np.isfinite(centres).all() and centres.max(initial=0) > 0):
        return None
    if len(centres) > 1 and (set(centres) <= {0, 1} or len(set(centres)) == 1):  # flags
        return None
    if len(centres) > 2 and centres[0] in (0, 1) and (np.diff(centres) == 1).all():  # band numbers
        return None
    factor = next((factor for prefix, factor in _NANOMETRES.items() if units.startswith(prefix)), None)
    if units.startswith(("wavenumber", "cm-1", "cm^-1", "1/cm")):
        centres, factor = 1e7 / np.where(centres > 0, centres, np.inf), 1
    elif units in ("m", "meter", "metre", "meters", "metres") or (factor is None and centres.max() < 1e-4):
        factor = 1e9
    elif factor is None or (factor == 1000 and centres.min() >= 200):  # no sensor sees 200 µm: the unit is wrong
        factor = 1000 if centres.max() < 100 else 1
    with np.errstate(over="ignore"):
        centres = np.round(centres * factor, 4)
    return tuple(centres.tolist()) if np.isfinite(centres).all() else None


def widths(values: Sequence[float] | np.ndarray, centres: Sequence[float] | None) -> tuple[float, ...] | None:
    """The bands' FWHM in nanometres. Files seldom give its unit, and no band is as narrow as a tenth of its spacing."""
    found = as_numbers(values)
    if not centres or len(found) != len(centres) or len(found) < 2 or not (np.isfinite(found) & (found > 0)).all():
        return None
    in_micrometres = np.median(found) < min(0.5, np.median(np.abs(np.diff(centres))) / 10)
    return tuple(np.round(found * (1000 if in_micrometres else 1), 4).tolist())


def overlaid(scene: Scene, facts: Mapping[str, Any]) -> Scene:
    """With whatever a second file says about it."""
    stated = {name: fact for name, fact in facts.items() if fact not in (None, ())}
    stated["notes"] = tuple(dict.fromkeys((*scene.notes, *facts.get("notes", ()))))
    return replace(scene, **stated)


def calibration(
    gains: Sequence[float] | np.ndarray, offsets: Sequence[float] | np.ndarray, bands: int
) -> dict[str, Any]:
    """A `Scene`'s scale and offset, from one number for all bands or one for each. Either list may be empty."""
    for name, values in (("gains", gains), ("offsets", offsets)):
        if not (np.abs(values) < 1e15).all() or (len(set(values)) > 1 and len(values) != bands):
            raise ValueError(f"its {len(values)} {name} are not a usable number for each of its {bands} bands")
    return {"scale": factor([gain or 1 for gain in gains], 1), "offset": factor(offsets, 0)}


def band_facts(fields: Mapping[str, str], bands: int) -> dict[str, Any]:
    """A `Scene`'s wavelengths, bad bands, scale, offset and notes, from fields named as in an ENVI header."""
    notes, fields = [], with_wavelength(fields)
    if "wavelength" not in fields and len(names := items(fields.get("band names", ""))) == bands:
        fields |= from_names(names)

    def listed(key: str) -> list[float] | None:
        """Software under some locales writes decimal commas, as in `{450,5, 550,5}`."""
        values = numbers(text := fields.get(key, "").replace(";", ", "))
        if values and len(values) not in (1, bands):
            decimals = numbers(re.sub(r"(?<=\d),(?=\d)", ".", text))
            return decimals if decimals and len(decimals) == bands > 1 else values
        return values

    def per_band(key: str) -> list[float]:
        values = listed(key)
        if values is not None and len(values) in (0, bands):
            return values
        fault = "an entry that is not a number" if values is None else f"{len(values)} entries for {bands} bands"
        notes.append(f"The file's {key} list has {fault}, and is ignored.")
        return []

    def stated(key: str) -> np.ndarray:
        if (values := listed(key)) is None:
            raise ValueError(f"`{key}` is {fields[key][:40]!r}, which is not a list of numbers")
        return np.array(values)

    centres = nanometres(values := per_band("wavelength"), units := fields.get("wavelength units", ""))
    if values and not centres:
        notes.append(
            f"The file's wavelength list starts with {values[0]:g} {units}".strip() + ", and holds no wavelengths."
        )
    idle = (stated("data gain values") == 1).all() and not stated("data offset values").any()
    kind = "data reflectance" if idle and "data reflectance gain values" in fields else "data"
    gains, offsets = stated(f"{kind} gain values"), stated(f"{kind} offset values")
    if len(set(divisors := stated("reflectance scale factor"))) > 1:
        raise ValueError(f"`reflectance scale factor` is {fields['reflectance scale factor'][:40]!r}, not one number")
    divisor = next((value for value in divisors if 0 < value < np.inf), 1)
    if divisor <= 0.01:  # nobody stores reflectance that small
        notes.append(f"The file's reflectance scale factor is {divisor:g}, so it is taken to multiply.")
        divisor = 1 / divisor
    if kind != "data" or (len(gains) and np.allclose(gains * divisor, 1)):  # the gains say it already
        divisor = 1
    bad = {band for band, good in enumerate(per_band("bbl")) if not good}
    bad.update(np.flatnonzero(gains == 0).tolist() if gains.any() else ())
    return calibration((gains if gains.any() else np.ones(1)) / divisor, offsets / divisor, bands) | {
        "wavelengths": centres,
        "fwhm": widths(listed("fwhm") or (), centres),
        "bad_bands": tuple(sorted(bad)),
        "notes": tuple(notes),
    }
