from dataclasses import asdict
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json
from hsitune.cli.scenes import (
    AdaptOption,
    AxesOption,
    ClassFieldOption,
    EncodingOption,
    ForceOption,
    GainOption,
    LabelsArgument,
    LidarOption,
    ModelOrFileArgument,
    NodataOption,
    ResampleOption,
    TrustOption,
    UnlabelledOption,
    listed_ids,
    model_and_images,
)


def command(
    model: ModelOrFileArgument,
    cube: Annotated[str, typer.Argument(help="The scene, or a folder or pattern of them.")],
    labels: LabelsArgument,
    lidar: LidarOption = None,
    class_field: ClassFieldOption = None,
    unlabelled: UnlabelledOption = None,
    encoding: EncodingOption = None,
    resample: ResampleOption = False,
    nodata: NodataOption = None,
    axes: AxesOption = None,
    gain: GainOption = None,
    adapt: AdaptOption = False,
    force: ForceOption = False,
    trust: TrustOption = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model on every labelled pixel of another flight."""
    from hsitune.data.admission import Remedies
    from hsitune.data.source import Source, images_of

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
    fitted, images = model_and_images(model, workspace, images_of(source), Remedies(gain, adapt, force), trust)

    from hsitune.console import plain_console
    from hsitune.mapping.evaluation import evaluate
    from hsitune.report.terminal.areas import image_table, model_lines
    from hsitune.report.terminal.summary import class_table, headline

    found = evaluate(fitted, images)
    console = plain_console(stderr=as_json)
    if found.images:
        console.print(image_table(found.images))
    console.print(class_table(found.scores))
    scored = f"{headline(found.scores)} on {found.pixels:,} pixels"
    for line in (scored, *found.notes, *model_lines(fitted, found.unfamiliar)):
        console.print(line, soft_wrap=True)
    if as_json:
        about = {name: fact for name, fact in asdict(found).items() if name != "scores"}
        print_json({"model": fitted.origin} | found.scores.model_dump() | about)
