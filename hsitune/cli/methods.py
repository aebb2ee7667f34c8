from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json
from hsitune.errors import UserError, suggestion


def command(
    name: Annotated[str | None, typer.Argument(help="Show this method's parameters in full.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the methods and their parameters."""
    from hsitune.console import plain_console
    from hsitune.methods import registry
    from hsitune.report.terminal.methods import describe_method, methods_table, print_method

    methods = [describe_method(method) for method in registry.methods()]
    chosen = [method for method in methods if name is None or method["name"] == name.lower()]
    if not chosen:
        raise UserError(f"There is no method {name}. {suggestion(name, [method['name'] for method in methods])}")
    if as_json:
        print_json(chosen)
    elif name:
        for method in chosen:
            print_method(method, plain_console())
    else:
        plain_console().print(methods_table(chosen), "`hsitune methods NAME` shows a method's parameters in full.")
