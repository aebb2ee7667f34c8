from pathlib import Path
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, ModelArgument, StudyOption, WorkspaceOption, print_json
from hsitune.errors import UserError


def command(
    model: ModelArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv, .md, .tex or .json file to write.")
    ] = None,
    figures: Annotated[Path | None, typer.Option(help="A folder to write a picture of each row's map to.")] = None,
    study: StudyOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print or export the table of a search that used compare or repeats."""
    from hsitune.console import plain_console
    from hsitune.files import write_output
    from hsitune.report import comparison
    from hsitune.report.html.row_maps import row_maps
    from hsitune.report.terminal.summary import print_comparison
    from hsitune.study.preview import read_preview
    from hsitune.tracking.lookup import find_subject
    from hsitune.workspace import Workspace

    subject, console = find_subject(Workspace(workspace), model, study), plain_console(stderr=as_json)
    about = f"{subject.title}. {subject.note}".strip()
    if (result := subject.result) is None:
        raise UserError(f"The study of {model} has not finished. Run its spec again to finish it.")
    if not result.comparison:
        remedy = subject.note or "Add search.compare or search.repeats to its spec, and run it."
        raise UserError(f"{model} compared nothing ({subject.title}). {remedy}")
    if output is None:
        print_comparison(result, console)
        console.print(f"Of {about}", soft_wrap=True)
    elif text := comparison.exports(result).get(suffix := output.suffix.lower()):
        # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
        write_output(output, text.encode("utf-8-sig" if suffix == ".csv" and not text.isascii() else "utf-8"))
        console.print(f"Wrote {output}, of {about}", soft_wrap=True)
        if suffix == ".csv" and (note := comparison.about_the_test(result)):
            console.print(note, soft_wrap=True)
    else:
        kind = output.suffix or "a file with no suffix"
        raise UserError(f"Cannot write a table as {kind}. Use .csv, .md, .tex or .json.")
    if figures and (preview := read_preview(subject.folder)):
        for name, content in row_maps(subject.folder, preview, result):
            write_output(figures / name, content)
        console.print(f"Wrote each row's map to {figures}", soft_wrap=True)
    if as_json:
        print_json(comparison.as_json(result))
