"""The `hsitune` command. Each command's file imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from hsitune.errors import UserError
from hsitune.kernels.memory import keep_freed_memory, share_one_heap
from hsitune.version import VERSION

app = typer.Typer(
    help="Find the best classifier for a hyperspectral scene, with a score that you can trust, and map it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _file in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if _file.name != "main" and (_command := getattr(import_module(f"hsitune.cli.{_file.name}"), "command", None)):
        app.command(_file.name)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hsitune {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Typer takes the options that come before a command from here."""


def _skip_last_collection() -> None:
    """It takes a second. But Triton, which torch's optimizers import, would print every object that is left."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    gc.set_threshold(100_000)  # at the default of 700, collecting takes a third of the time that imports do
    atexit.register(_skip_last_collection)
    keep_freed_memory()
    share_one_heap()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may lie outside the locale; stderr already copes
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="hsitune")
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        from hsitune.tracking.server import describe_failure, named_uris

        if not (reason := describe_failure(error)):
            raise
        remedy = " Check the server, MLFLOW_TRACKING_URI and MLFLOW_REGISTRY_URI." * bool(named_uris())
        print(f"error: {reason}{remedy}", file=sys.stderr)
        sys.exit(2)
