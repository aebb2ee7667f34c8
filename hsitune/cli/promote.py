from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json


def command(
    name: Annotated[str, typer.Argument(help="A registered model.")],
    version: Annotated[int, typer.Argument(help="One of its versions.")],
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a version the champion."""
    from hsitune.tracking.champion import promote
    from hsitune.tracking.registry import Registry
    from hsitune.workspace import Workspace

    promote(Registry(Workspace(workspace)), name, version)
    if as_json:
        print_json({"model": f"models:/{name}/{version}", "alias": "champion"})
    else:
        print(f"Version {version} is now the champion of {name}.")
