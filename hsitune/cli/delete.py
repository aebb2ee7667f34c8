from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json


def command(
    name: Annotated[str, typer.Argument(help="The spec's name.")],
    study: Annotated[str | None, typer.Option(help="Only the study with this id. Default: all of that name.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete studies with their runs and registered versions, and free their disk space."""
    from rich.filesize import decimal

    from hsitune.console import plain_console
    from hsitune.study.stored import find_studies
    from hsitune.tracking.deleting import Deletion
    from hsitune.tracking.registry import Registry
    from hsitune.workspace import Workspace

    home = Workspace(workspace)
    folders = find_studies(home, name, study)
    home.require_writable()
    deletion = Deletion.of(registry := Registry(home), folders)
    size, studies = deletion.size, [folder.name for folder in folders]
    versions = [each.uri + "".join(f" (the {alias})" for alias in each.aliases) for each in deletion.versions]
    what = ", ".join([*(f"study {each}" for each in studies), *versions, f"and {len(deletion.runs)} runs in MLflow"])
    if not yes:
        typer.confirm(f"Delete {what}? This frees {decimal(size)}, and cannot be undone.", abort=True, err=True)
    deletion.carry_out()

    lines = [f"Deleted {what}. Freed {decimal(size)}."]
    lines += [f"Kept {each.uri} and its run, as it has another name." for each in deletion.kept]
    if not registry.champion(name) and (left := registry.versions(name)):
        lines.append(f"{name} has no champion now. Choose one with hsitune promote, such as version {left[-1].number}.")
    plain_console(stderr=as_json).print("\n".join(lines), soft_wrap=True)
    if as_json:
        print_json(
            {"name": name, "studies": studies, "models": [each.uri for each in deletion.versions], "bytes": size}
        )
