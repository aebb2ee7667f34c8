import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, SetOption, SpecArgument, WorkspaceOption, print_json


def command(
    spec: SpecArgument,
    overrides: SetOption = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to run on. Default: this machine.")] = None,
    trial: Annotated[int | None, typer.Option(help="Test and register this trial instead of the winner.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search, test the winner once and register it. Run again to resume or extend."""
    from hsitune.report.progress import plain_console
    from hsitune.report.summary import print_summary
    from hsitune.search.run import run

    with redirect_stdout(sys.stderr):  # whatever a library or a plug-in prints is not the result
        result = run(spec, workspace, overrides=overrides or (), address=address, trial=trial)
    print_summary(result, plain_console(stderr=as_json))
    if as_json:
        print_json(result.model_dump(mode="json"))
