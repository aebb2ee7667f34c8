from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, print_json
from hsitune.cli.points import MapArgument, MapNodataOption
from hsitune.cli.scenes import ClassFieldOption, EncodingOption, UnlabelledOption, listed_ids
from hsitune.errors import UserError


def command(
    class_map: MapArgument,
    reference: Annotated[str, typer.Argument(help="The points from sample, filled in; or labels in any format.")],
    pixel_size: Annotated[float | None, typer.Option(help="A pixel's side in metres. Default: the map's.")] = None,
    nodata: MapNodataOption = None,
    class_field: ClassFieldOption = None,
    unlabelled: UnlabelledOption = None,
    encoding: EncodingOption = None,
    resample: Annotated[bool, typer.Option("--resample", help="Put a reference raster on the map's grid.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Estimate each class's true area and accuracy, from a random sample of the map."""
    from hsitune.console import plain_console
    from hsitune.labelling.area import estimate_areas
    from hsitune.labelling.class_maps import read_maps
    from hsitune.labelling.reference import read_reference
    from hsitune.report.terminal.labelling import area_headline, area_table

    if pixel_size is not None and not 0 < pixel_size < 1e6:
        raise UserError(f"--pixel-size is a length in metres, such as 30, not {pixel_size:g}.")
    maps = read_maps(class_map, nodata)
    checked = read_reference(reference, maps, class_field, listed_ids(unlabelled), encoding, resample)
    areas = estimate_areas(maps, checked, pixel_size)
    console = plain_console(stderr=as_json)
    console.print(area_table(areas))
    console.print(area_headline(areas), *areas.notes, sep="\n", soft_wrap=True)
    if as_json:
        print_json(areas.model_dump())
