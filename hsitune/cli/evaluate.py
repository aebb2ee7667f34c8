from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, ModelArgument, WorkspaceOption, print_json
from hsitune.cli.scenes import (
    AxesOption,
    ClassFieldOption,
    EncodingOption,
    GainOption,
    LabelsArgument,
    LidarOption,
    NodataOption,
    ResampleOption,
    UnlabelledOption,
    listed_ids,
    model_and_scene,
)


def command(
    model: ModelArgument,
    cube: Annotated[str, typer.Argument(help="The scene, with all its bands.")],
    labels: LabelsArgument,
    lidar: LidarOption = None,
    class_field: ClassFieldOption = None,
    unlabelled: UnlabelledOption = None,
    encoding: EncodingOption = None,
    resample: ResampleOption = False,
    nodata: NodataOption = None,
    axes: AxesOption = None,
    gain: GainOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on every labelled pixel of another flight."""
    from hsitune.data.source import Source

    source = Source(
        cube=cube,
        labels=labels,
        lidar=lidar,
        nodata=nodata,
        axes=axes,
        class_field=class_field,
        resample=resample,
        unlabelled=listed_ids(unlabelled),
        encoding=encoding,
    )
    fitted, scene = model_and_scene(model, workspace, source, gain)

    from hsitune.console import plain_console
    from hsitune.mapping.evaluation import evaluate
    from hsitune.report.terminal.summary import class_table, headline

    found = evaluate(fitted, scene)
    console = plain_console(stderr=as_json)
    console.print(class_table(found.scores))
    for line in (f"{headline(found.scores)} on {found.pixels:,} pixels", *found.notes):
        console.print(line, soft_wrap=True)
    if as_json:
        print_json(
            found.scores.model_dump() | {"pixels": found.pixels, "trained_on": found.trained_on, "notes": found.notes}
        )
