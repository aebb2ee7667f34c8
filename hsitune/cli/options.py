"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

WorkspaceOption = Annotated[
    Path | None,
    typer.Option("--workspace", help="Folder of studies and models. Default: $HSITUNE_WORKSPACE, or ./hsitune-runs."),
]
StudyOption = Annotated[str | None, typer.Option(help="A study's id, for its last result instead of the champion's.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]
SpecArgument = Annotated[str, typer.Argument(help="A YAML file, or the name of a bundled spec.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key, such as search.trials=8.")
]
ModelArgument = Annotated[str, typer.Argument(help="models:/NAME@champion, models:/NAME/3, or NAME for its champion.")]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
