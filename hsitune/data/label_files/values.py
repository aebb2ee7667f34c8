"""From a raster's values to class ids, refusing rasters that hold measurements."""

import numpy as np

from hsitune.data import limits
from hsitune.data.formats.metadata import Legend
from hsitune.data.label_files.unlabelled import Convention, unlabelled_ids
from hsitune.data.labels import Labels, class_sizes, from_raster, to_raster
from hsitune.data.scene import Scene
from hsitune.errors import UserError

_REMEDY = "Labels need one whole number for each class; LiDAR goes in data.lidar."
_MANY = 24  # classes; more could be heights, and so could ids that start above it


def raster_labels(name: object, layer: Scene, legend: Legend, convention: Convention) -> Labels:
    """The first band's classes, with the names and colours of those that are present."""
    values = _whole_numbers(name, layer)
    blank, notes = unlabelled_ids(name, values, legend, convention, layer.nodata)
    ids = np.where((values >= 0) & ~np.isin(values, blank), to_raster(values), 0)
    present = list(class_sizes(ids))
    limits.check_classes(name, len(present))
    # Flat ground in whole metres has few values too, but they cover every pixel and start far from 1.
    flat = len(present) > 4 and present[0] > _MANY and bool(ids.all())
    named = bool(convention.classes or legend.names)
    if (len(present) > _MANY or flat) and not named and _is_surface(from_raster(ids), gentle=len(present) > _MANY):
        raise UserError(
            f"The labels {name} have {len(present)} values that shade into each other, like heights (LiDAR) or "
            f"abundances. {_REMEDY} If these are classes, name them in data.classes."
        )
    names = {number: legend.names[number] for number in present if legend.names.get(number)}
    return Labels(ids, names, {n: legend.colours[n] for n in present if n in legend.colours}, notes=tuple(notes))


def _whole_numbers(name: object, layer: Scene) -> np.ndarray:
    """As `unlabelled_ids` takes them. A no-data value of 0 is left for it to judge."""
    values = layer.cube[:, :][..., 0]
    missing = np.logical_not(layer.shown(slice(None), slice(None))) & np.ones(values.shape, bool)
    if layer.nodata:
        with np.errstate(over="ignore"):
            missing |= values == (values.dtype.type(layer.nodata) if values.dtype.kind == "f" else layer.nodata)
    if values.dtype.kind == "f":
        missing |= ~(np.abs(values) <= min(1e30, float(np.finfo(values.dtype).max)))  # beyond lie fill values
    labelled = (values >= 0) & ~missing
    found = np.unique(values[labelled])
    if len(fractions := found[found % 1 != 0]):
        kind = "abundances or probabilities" if found[-1] <= 1 else "heights (LiDAR) or other measurements"
        raise UserError(f"The labels {name} hold fractions such as {fractions[0]:.6g}, like {kind}. {_REMEDY}")
    if len(found) and int(found[-1]) >= 2**31:
        raise UserError(
            f"The labels {name} hold {int(found[-1]):,}, and ids end at {2**31 - 1:,}. If it means unlabelled, make "
            "it the raster's no-data value."
        )
    ids = np.ascontiguousarray(np.where(labelled, values, 0), np.int32)
    ids[~labelled], ids[missing] = -2, -1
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
