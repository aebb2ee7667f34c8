from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json
from hsitune.errors import UserError, suggestion


def command(
    name: Annotated[str | None, typer.Argument(help="Only this spec's name.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the studies and the registered versions, with their scores and aliases."""
    from hsitune.console import plain_console
    from hsitune.report.terminal.listing import describe_study, listing_tables
    from hsitune.search.journal import read_trials
    from hsitune.tracking.lookup import list_versions, registered_as
    from hsitune.workspace import Workspace

    home = Workspace(workspace)
    versions, folders = list_versions(home), home.study_folders()
    known = {row["name"] for row in versions} | {folder.parent.name for folder in folders}
    if name is not None and name not in known:
        raise UserError(f"There is no study or model named {name}. {suggestion(name, sorted(known))}")
    versions = [row for row in versions if name in (None, row["name"])]
    folders = home.study_folders(name)
    studies = [describe_study(folder, read_trials(folder), registered_as(versions, folder)) for folder in folders]
    if as_json:
        print_json({"studies": studies, "versions": versions})
    elif tables := listing_tables(studies, versions):
        plain_console().print(*(table.rich() for table in tables))
    else:
        typer.echo(f"There is no study in {home.root} yet.")
