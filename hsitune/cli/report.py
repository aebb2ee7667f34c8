from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, StudyOption, WorkspaceOption, print_json
from hsitune.errors import UserError


def command(
    name: Annotated[str, typer.Argument(help="The spec's name.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    study: StudyOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a study's scores, maps and charts as one HTML page that works offline."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"A report is a web page, so {output} will not do. End its name with .html.")
    from hsitune.console import plain_console
    from hsitune.files import write_output
    from hsitune.search.explain import write_report
    from hsitune.study.stored import find_study
    from hsitune.workspace import Workspace

    folder = find_study(Workspace(workspace), name, study)
    write_report(folder, lambda page: write_output(output, page), lambda message: typer.echo(message, err=True))
    plain_console(stderr=as_json).print(f"Wrote {output}", soft_wrap=True)
    if as_json:
        print_json({"report": str(output), "name": name, "study": folder.name})
