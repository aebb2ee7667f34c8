from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, print_json
from hsitune.cli.points import CountOption, MapArgument, MapNodataOption, PointsOption


def command(
    class_map: MapArgument,
    count: CountOption = 300,
    output: PointsOption = Path("reference.gpkg"),
    seed: Annotated[int, typer.Option(min=0, help="Another seed draws another sample.")] = 0,
    nodata: MapNodataOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw random points in each class of a map, to check it with."""
    from hsitune.console import plain_console
    from hsitune.labelling.class_maps import pooled_names, pooled_sizes, read_maps
    from hsitune.labelling.places import records
    from hsitune.labelling.sample import draw_sample
    from hsitune.labelling.sheets import check_sheet
    from hsitune.report.points import write_points
    from hsitune.report.terminal.labelling import sample_table

    check_sheet(output, [class_map])
    maps = read_maps(class_map, nodata)
    write_points(output, points := draw_sample(maps, count, seed))
    notes = list(dict.fromkeys(note for each in maps for note in each.labels.notes))
    console = plain_console(stderr=as_json)
    console.print(sample_table(points, pooled_sizes(maps), pooled_names(maps)))
    advice = "Fill in the column `class` with ids or names, without looking at the map, and give it to hsitune area."
    console.print(*notes, f"Wrote {len(points):,} points to {output}. {advice}", sep="\n", soft_wrap=True)
    if as_json:
        print_json({"file": str(output), "points": records(points), "notes": notes})
