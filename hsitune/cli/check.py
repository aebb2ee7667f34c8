import sys
from contextlib import redirect_stdout

from hsitune.cli.options import JsonOption, SetOption, SpecArgument, WorkspaceOption, print_json


def command(
    spec: SpecArgument, overrides: SetOption = None, workspace: WorkspaceOption = None, as_json: JsonOption = False
) -> None:
    """Check a spec, and show its classes, split, space and resources. Nothing is started or written."""
    from hsitune.console import plain_console
    from hsitune.report.terminal.overview import overview, print_overview
    from hsitune.spec.plan import make_plan

    with redirect_stdout(sys.stderr):  # whatever a plug-in prints is not the result
        found = overview(make_plan(spec, overrides or ()))
    if as_json:
        print_json(found)
    else:
        print_overview(found, plain_console())
