from importlib.resources import files

import typer


def command() -> None:
    """Print the JSON Schema of a spec, for an editor to complete and check it."""
    typer.echo(files("hsitune.spec").joinpath("spec.schema.json").read_text(encoding="ascii"), nl=False)
