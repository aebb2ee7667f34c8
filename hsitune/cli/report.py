from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, ModelArgument, StudyOption, WorkspaceOption, print_json
from hsitune.errors import UserError


def command(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    study: StudyOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a version's scores, maps and charts as one HTML page that works offline."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"A report is a web page, so {output} will not do. End its name with .html.")
    from hsitune.console import plain_console
    from hsitune.files import write_output
    from hsitune.search.explain import write_report
    from hsitune.tracking.lookup import find_subject
    from hsitune.workspace import Workspace

    subject = find_subject(Workspace(workspace), model, study)
    say = partial(typer.echo, err=True)
    write_report(subject.folder, partial(write_output, output), say, subject.result, subject.version)
    plain_console(stderr=as_json).print(f"Wrote {output}, of {subject.title}. {subject.note}".strip(), soft_wrap=True)
    if as_json:
        about = {"name": subject.folder.parent.name, "study": subject.folder.name}
        print_json({"report": str(output), "model": subject.version and subject.version.uri} | about)
