from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import WorkspaceOption
from hsitune.cli.scenes import (
    AxesOption,
    ClassFieldOption,
    EncodingOption,
    LabelsArgument,
    LidarOption,
    NodataOption,
    ResampleOption,
    UnlabelledOption,
    listed_ids,
)
from hsitune.errors import UserError


def command(
    cube: Annotated[
        str, typer.Argument(help="The scene, or a folder or a quoted pattern of them. file.mat:key picks a variable.")
    ],
    labels: LabelsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The spec to write.")] = Path("spec.yaml"),
    name: Annotated[str | None, typer.Option(help="Of the study and its model. Default: from the cube's.")] = None,
    lidar: LidarOption = None,
    class_field: ClassFieldOption = None,
    unlabelled: UnlabelledOption = None,
    encoding: EncodingOption = None,
    resample: ResampleOption = False,
    nodata: NodataOption = None,
    axes: AxesOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the spec if it exists.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write a spec for your own scene, which runs as it stands."""
    from hsitune.console import plain_console
    from hsitune.files import write_output
    from hsitune.report.terminal.summary import command as line
    from hsitune.spec.starter import starter_spec
    from hsitune.workspace import Workspace

    if output.exists() and not (force and output.suffix.lower() in (".yaml", ".yml")):
        raise UserError(f"{output} already exists. Name another file with -o, or replace a .yaml file with --force.")
    home = Workspace(workspace).root
    options: dict[str, object] = {
        "class_field": class_field,
        "resample": resample or None,
        "nodata": nodata,
        "axes": axes,
    }
    options |= {"unlabelled": listed_ids(unlabelled), "encoding": encoding}
    text, notes = starter_spec(output.parent, name, {"cube": cube, "labels": labels, "lidar": lidar}, options)
    write_output(output, text.encode())
    for note in notes:
        plain_console(stderr=True).print(note, soft_wrap=True)
    print(f"Wrote {output}\n\nNext:\n  {line(home, 'check', output)}\n  {line(home, 'run', output)}")
