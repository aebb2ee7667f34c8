from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import ModelArgument, StudyOption, WorkspaceOption
from hsitune.errors import UserError


def command(
    model: ModelArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .csv, .md or .tex file to write.")] = None,
    study: StudyOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Print or export the table of a search that used compare or repeats."""
    from hsitune.console import plain_console
    from hsitune.files import write_output
    from hsitune.report.comparison import exports
    from hsitune.report.terminal.summary import print_comparison
    from hsitune.tracking.lookup import find_subject
    from hsitune.workspace import Workspace

    subject, console = find_subject(Workspace(workspace), model, study), plain_console()
    about = f"{subject.title}. {subject.note}".strip()
    if (result := subject.result) is None:
        raise UserError(f"The study of {model} has not finished. Run its spec again to finish it.")
    if not result.comparison:
        remedy = subject.note or "Add search.compare or search.repeats to its spec, and run it."
        raise UserError(f"{model} compared nothing ({subject.title}). {remedy}")
    if output is None:
        print_comparison(result, console)
        console.print(f"Of {about}", soft_wrap=True)
    elif text := exports(result).get(output.suffix.lower()):
        # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
        write_output(
            output, text.encode("utf-8-sig" if output.suffix.lower() == ".csv" and not text.isascii() else "utf-8")
        )
        console.print(f"Wrote {output}, of {about}", soft_wrap=True)
    else:
        raise UserError(f"Cannot write a table as {output.suffix or 'a file with no suffix'}. Use .csv, .md or .tex.")
