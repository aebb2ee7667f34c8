from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json
from hsitune.cli.scenes import (
    AdaptOption,
    AxesOption,
    ForceOption,
    GainOption,
    LidarOption,
    ModelOrFileArgument,
    NodataOption,
    ResampleOption,
    TrustOption,
    model_and_images,
)
from hsitune.errors import UserError


def command(
    model: ModelOrFileArgument,
    cube: Annotated[str, typer.Argument(help="The scene to map, or a folder or pattern of them.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The map: .tif, .hdr or .img (ENVI), .png or .npy; or a folder.")
    ],
    probabilities: Annotated[
        Path | None, typer.Option(help="Also write this GeoTIFF, with a band of probabilities for each class.")
    ] = None,
    confidence: Annotated[
        Path | None, typer.Option(help="Also write this GeoTIFF, with the confidence and the unfamiliar ground.")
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
    adapt: AdaptOption = False,
    force: ForceOption = False,
    trust: TrustOption = False,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to map on: HOST:PORT, or auto.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Map a scene, and print each class's mapped pixels."""
    from hsitune.data.admission import Remedies
    from hsitune.data.source import Source, images_of
    from hsitune.mapping.files import Outputs

    if not 0 <= min_confidence <= 1:
        raise UserError(f"--min-confidence is a probability from 0 to 1, such as 0.8, not {min_confidence:g}.")
    sources = images_of(Source(cube=cube, labels=grid, lidar=lidar, nodata=nodata, axes=axes, resample=resample))
    files = (outputs := Outputs(output, probabilities, confidence)).for_images(sources)
    fitted, images = model_and_images(model, workspace, sources, Remedies(gain, adapt, force), trust)

    from hsitune.console import plain_console
    from hsitune.kernels.memory import keep_large_blocks
    from hsitune.mapping.maps import FolderSummary, map_images
    from hsitune.report.terminal.areas import area_table, map_lines

    if len(fitted.windows(images[0].scene)) > 1:
        keep_large_blocks()
    if address:
        from hsitune.cluster.tasks import classifying_on

        with classifying_on(address, fitted) as classify:
            maps = map_images(fitted, images, files, min_confidence, classify)
    else:
        fitted.move_to_card()
        maps = map_images(fitted, images, files, min_confidence)
    summary = FolderSummary.of(maps, outputs) if sources[0].name else maps[0]
    console = plain_console(stderr=as_json)
    console.print(area_table(summary))
    for line in map_lines(fitted, summary):
        console.print(line, soft_wrap=True)
    if as_json:
        print_json(summary.model_dump())
