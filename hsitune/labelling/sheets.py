"""The files of points that the commands write for people to fill in."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hsitune.data.formats import ogr, vectors
from hsitune.data.formats.detect import locate
from hsitune.data.overwrite import refuse_overwriting
from hsitune.errors import UserError

CLASS = "class"  # the column that is left empty
_PLACES = {"id", "image", "row", "column", "longitude", "latitude", "x", "y"}
_SAMPLE = _PLACES | {"mapped", "mapped_name", "mapped_nam"}  # a Shapefile cuts a name to ten letters
_SUGGEST = _PLACES | {"suggested", "reason"}
_AUDIT = _PLACES | {"label", "label_name", "suggested", "suggested_name", "probability", "pixels"}


def is_own(column: str) -> bool:
    """Whether `sample` writes it."""
    return column.lower() in _SAMPLE


def check_sheet(path: Path, inputs: Iterable[str]) -> None:
    """Refuse a name that cannot be written, or whose file holds anything but an earlier sheet that is still blank."""
    if path.suffix.lower() not in (".gpkg", ".csv"):
        raise UserError(f"Cannot tell a format for points from {path.name}. End it in .gpkg or .csv.")
    refuse_overwriting(path, inputs)
    if path.exists() and path.stat().st_size and not _is_blank(path):
        raise UserError(f"{path} holds labels or other work, which would be lost. Use another name, or delete it.")


def _is_blank(path: Path) -> bool:
    with suppress(UserError), ogr.environment() as pyogrio:
        layer = vectors.read_layer(locate(path))
        filled = {name for name in layer.fields if layer.distinct(name)}
        ours = CLASS in layer.fields and any(filled <= columns for columns in (_SAMPLE, _SUGGEST, _AUDIT))
        return ours and len(pyogrio.list_layers(path)) == 1
    return False
