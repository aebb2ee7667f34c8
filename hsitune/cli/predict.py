from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, ModelArgument, WorkspaceOption, print_json
from hsitune.cli.scenes import AxesOption, GainOption, LidarOption, NodataOption, ResampleOption, model_and_scene
from hsitune.errors import UserError


def command(
    model: ModelArgument,
    cube: Annotated[str, typer.Argument(help="The scene to map, with all its bands.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The map: .tif (GeoTIFF), .hdr or .img (ENVI), .png or .npy.")
    ],
    probabilities: Annotated[
        Path | None, typer.Option(help="Also write this GeoTIFF, with a band of probabilities for each class.")
    ] = None,
    min_confidence: Annotated[
        float, typer.Option(help="Leave a pixel unclassified (no-data) if no class has this probability.")
    ] = 0.0,
    lidar: LidarOption = None,
    resample: ResampleOption = False,
    nodata: NodataOption = None,
    axes: AxesOption = None,
    grid: Annotated[
        str | None, typer.Option(help="A label file whose rows and columns lay out a cube stored as bands × pixels.")
    ] = None,
    gain: GainOption = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to map on: HOST:PORT, or auto.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Map a scene, and print each class's area."""
    from hsitune.data.source import Source
    from hsitune.mapping.files import check_outputs

    if not 0 <= min_confidence <= 1:
        raise UserError(f"--min-confidence is a probability from 0 to 1, such as 0.8, not {min_confidence:g}.")
    check_outputs(output, probabilities, [name for name in (cube, lidar, grid) if name])
    source = Source(cube=cube, labels=grid, lidar=lidar, nodata=nodata, axes=axes, resample=resample)
    fitted, scene = model_and_scene(model, workspace, source, gain)

    from hsitune.cluster.tasks import classifying_on
    from hsitune.console import plain_console
    from hsitune.mapping.maps import map_scene
    from hsitune.report.terminal.areas import area_table

    with classifying_on(address, fitted) as classify:
        summary = map_scene(fitted, scene, output, probabilities, min_confidence, classify)
    console = plain_console(stderr=as_json)
    console.print(area_table(summary))
    console.print(f"Wrote {output}" + (f" and {probabilities}" if probabilities else ""), soft_wrap=True)
    if as_json:
        print_json(summary.model_dump())
