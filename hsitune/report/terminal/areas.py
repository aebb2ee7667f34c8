"""What `hsitune predict` and `hsitune evaluate` print."""

from typing import TYPE_CHECKING

from rich import box
from rich.table import Table

from hsitune.data.likeness import MOSTLY
from hsitune.mapping.maps import FolderSummary, Mapped, MapSummary
from hsitune.pipeline.model import Model

if TYPE_CHECKING:
    from hsitune.mapping.evaluation import ImageScore

LISTED = 5


def area_table(summary: Mapped) -> Table:
    """Shares are of the pixels that hold data."""
    measured = summary.classes[0].hectares is not None
    table = Table("class", "name", box=box.SIMPLE_HEAD)
    for heading in ("mapped pixels", "share", "in hectares")[: 2 + measured]:
        table.add_column(heading, justify="right")
    total = summary.valid or 1
    for row in summary.classes:
        area = [f"{row.hectares:,.4f}" if (row.hectares or 0) < 1 else f"{row.hectares:,.2f}"] if measured else []
        table.add_row(str(row.id), row.name, f"{row.pixels:,}", f"{row.pixels / total:.1%}", *area)
    if pixels := summary.unclassified:
        table.add_row(str(summary.nodata_value), "unclassified", f"{pixels:,}", f"{pixels / total:.1%}")
    if summary.nodata:
        table.add_row(str(summary.nodata_value), "no data", f"{summary.nodata:,}")
    return table


def image_table(images: "list[ImageScore]") -> Table:
    table = Table("image", box=box.SIMPLE_HEAD)
    for heading in ("pixels", "OA", "unfamiliar"):
        table.add_column(heading, justify="right")
    for image in images:
        shares = ("-" if share is None else f"{share:.1%}" for share in (image.oa, image.unfamiliar))
        table.add_row(image.name, f"{image.pixels:,}", *shares)
    return table


def model_lines(model: Model, unfamiliar: float | None) -> list[str]:
    lines = [f"Model: {model.origin}" + f", exported from {model.exported_from}" * bool(model.exported_from)]
    if unfamiliar is None:
        return lines
    return [*lines, f"Unfamiliar ground, unlike any in its training scenes: {unfamiliar:.1%}"]


def map_lines(model: Model, summary: Mapped) -> list[str]:
    images = summary.images if isinstance(summary, FolderSummary) else []
    written = " and ".join(filter(None, (summary.map, summary.probabilities, summary.confidence)))
    return [
        "These are mapped pixels, errors included, and no estimate of the areas on the ground. For those, draw points "
        "with `hsitune sample`, label them, and run `hsitune area`.",
        *model_lines(model, summary.unfamiliar),
        *_named("Mostly unfamiliar", [image for image in images if (image.unfamiliar or 0) > MOSTLY]),
        *_named("Wholly no-data", [image for image in images if not image.valid]),
        f"Wrote {len(images):,} map(s) to {written}" if images else f"Wrote {written}",
    ]


def _named(what: str, images: list[MapSummary]) -> list[str]:
    more = f" and {len(images) - LISTED:,} more" * (len(images) > LISTED)
    return [f"{what}: {', '.join(image.name for image in images[:LISTED])}{more}"] * bool(images)
