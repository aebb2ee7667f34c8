"""From a raster's values to class ids, refusing rasters that hold measurements."""

import numpy as np

from hsitune.data import limits
from hsitune.data.scene import Scene
from hsitune.errors import UserError

_REMEDY = "Labels need one whole number for each class; LiDAR goes in data.lidar."
_MANY = 24  # classes; more could be heights, and so could ids that start above it


def to_ids(name: object, layer: Scene, named: bool = False) -> np.ndarray:
    """The first band as int32, with 0 for unlabelled. `named`: the classes have names, so they are classes."""
    values = layer.cube[:, :][..., 0]
    labelled = values > 0
    if layer.nodata is not None:
        with np.errstate(over="ignore"):
            labelled &= values != (values.dtype.type(layer.nodata) if values.dtype.kind == "f" else layer.nodata)
    if values.dtype.kind == "f":
        labelled &= values <= min(1e30, float(np.finfo(values.dtype).max))  # beyond lie fill values
    found = np.unique(values[labelled])
    if len(fractions := found[found % 1 != 0]):
        kind = "abundances or probabilities" if found[-1] <= 1 else "heights (LiDAR) or other measurements"
        raise UserError(f"The labels {name} hold fractions such as {fractions[0]:.6g}, like {kind}. {_REMEDY}")
    limits.check_classes(name, len(found))
    if len(found) and int(found[-1]) >= 2**31:
        raise UserError(
            f"The labels {name} hold {int(found[-1]):,}, and ids end at {2**31 - 1:,}. If it means unlabelled, make "
            "it the raster's no-data value."
        )
    ids = np.ascontiguousarray(np.where(labelled, values, 0), np.int32)
    # Flat ground in whole metres has few values too, but they cover every pixel and start far from 1.
    flat = len(found) > 4 and found[0] > _MANY and bool(labelled.all())
    if (len(found) > _MANY or flat) and not named and _is_surface(ids, gentle=len(found) > _MANY):
        raise UserError(
            f"The labels {name} have {len(found)} values that shade into each other, like heights (LiDAR) or "
            f"abundances. {_REMEDY} If these are classes, name them in data.classes."
        )
    return ids


def _is_surface(ids: np.ndarray, gentle: bool) -> bool:
    """Classes lie in patches, whose neighbours may be any class. A surface changes at most pixels or, if it may be
    `gentle`, often and by small steps.
    """
    pairs = [(ids[1:], ids[:-1]), (ids[:, 1:], ids[:, :-1])]
    steps = np.concatenate([np.abs(one - other)[(one > 0) & (other > 0)] for one, other in pairs])
    changes = steps[steps > 0]
    if min(ids.shape) == 1 or len(steps) < 100 or len(changes) < 0.15 * len(steps):
        return False
    return len(changes) > 0.5 * len(steps) or (gentle and bool(np.mean(changes <= 2) > 0.6))
