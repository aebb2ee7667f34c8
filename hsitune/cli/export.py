from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, WorkspaceOption, print_json
from hsitune.cli.scenes import ModelOrFileArgument, TrustOption


def command(
    model: ModelOrFileArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, such as field.hsimodel.")],
    trust: TrustOption = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a model as one file, which maps scenes with no workspace."""
    from hsitune.console import plain_console
    from hsitune.tracking.loading import load

    fitted = load(model, workspace, trust=trust)
    fitted.save(output)
    size, console = output.stat().st_size, plain_console(stderr=as_json)
    console.print(f"Wrote {fitted.origin} to {output} ({size / 1e6:.1f} MB).", soft_wrap=True)
    if fitted.plugins:
        console.print("It carries plug-in code, so commands that load it need --trust.")
    if as_json:
        print_json({"model": fitted.origin, "file": str(output), "bytes": size, "plugins": len(fitted.plugins)})
