"""Arrays and scenes in a spec that is given as a dict. Each stands in it by a name, as a file would."""

from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data.formats.detect import File
from hsitune.data.scene import Scene
from hsitune.errors import UserError

KEYS = ("cube", "labels", "lidar", "train", "test")
_MARK = "in memory: "


def is_in_memory(name: object) -> bool:
    return isinstance(name, str) and name.startswith(_MARK)


def is_array(value: Any) -> bool:
    return isinstance(value, Scene) or (hasattr(value, "__array__") and bool(getattr(value, "ndim", 0)))


def held(value: Any, place: tuple[str | int, ...]) -> tuple[str, File | Scene]:
    """Its name in the spec, and what the readers take."""
    where, is_cube = ".".join(map(str, place)), place[-1] == "cube"
    if isinstance(value, Scene):
        if is_cube:
            return _MARK + where, value
        ids = value.cube[:, :]
        value = np.ma.masked_equal(ids, value.nodata) if value.nodata is not None else ids
    values = np.asanyarray(value)
    if values.dtype.kind not in "biuf":
        raise UserError(f"{where} holds {values.dtype} values. Give real numbers; class names go in data.classes.")
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(np.result_type(values.dtype, np.float32)), np.nan)
    values = np.asarray(values, np.uint8 if values.dtype == bool else None)
    return _MARK + where, File(Path(where), None, "npy", values)
