"""What `hsitune predict` prints."""

from rich import box
from rich.table import Table

from hsitune.mapping.maps import MapSummary


def area_table(summary: MapSummary) -> Table:
    measured = summary.classes[0].hectares is not None
    table = Table("class", "name", box=box.SIMPLE_HEAD)
    for heading in ("pixels", "share", "hectares")[: 2 + measured]:
        table.add_column(heading, justify="right")
    total = summary.rows * summary.columns
    for row in summary.classes:
        area = [f"{row.hectares:,.4f}" if (row.hectares or 0) < 1 else f"{row.hectares:,.2f}"] if measured else []
        table.add_row(str(row.id), row.name, f"{row.pixels:,}", f"{row.pixels / total:.1%}", *area)
    for name, pixels in (("unclassified", summary.unclassified), ("no data", summary.nodata)):
        if pixels:
            table.add_row(str(summary.nodata_value), name, f"{pixels:,}", f"{pixels / total:.1%}")
    return table
