"""What `hsitune predict` prints."""

from rich import box
from rich.table import Table

from hsitune.mapping.maps import MapSummary
from hsitune.pipeline.model import Model


def area_table(summary: MapSummary) -> Table:
    """Shares are of the pixels that hold data."""
    measured = summary.classes[0].hectares is not None
    table = Table("class", "name", box=box.SIMPLE_HEAD)
    for heading in ("mapped pixels", "share", "in hectares")[: 2 + measured]:
        table.add_column(heading, justify="right")
    total = sum(row.pixels for row in summary.classes) + summary.unclassified
    for row in summary.classes:
        area = [f"{row.hectares:,.4f}" if (row.hectares or 0) < 1 else f"{row.hectares:,.2f}"] if measured else []
        table.add_row(str(row.id), row.name, f"{row.pixels:,}", f"{row.pixels / total:.1%}", *area)
    if pixels := summary.unclassified:
        table.add_row(str(summary.nodata_value), "unclassified", f"{pixels:,}", f"{pixels / total:.1%}")
    if summary.nodata:
        table.add_row(str(summary.nodata_value), "no data", f"{summary.nodata:,}")
    return table


def model_lines(model: Model, unfamiliar: float | None) -> list[str]:
    lines = [f"Model: {model.origin}" + f", exported from {model.exported_from}" * bool(model.exported_from)]
    if unfamiliar is None:
        return lines
    return [*lines, f"Unfamiliar ground, unlike any in its training scenes: {unfamiliar:.1%}"]


def map_lines(model: Model, summary: MapSummary) -> list[str]:
    written = filter(None, (summary.map, summary.probabilities, summary.confidence))
    return [
        "These are mapped pixels, errors included, and no estimate of the areas on the ground. For those, draw points "
        "with `hsitune sample`, label them, and run `hsitune area`.",
        *model_lines(model, summary.unfamiliar),
        f"Wrote {' and '.join(written)}",
    ]
