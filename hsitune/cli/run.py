import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Annotated

import typer

from hsitune.cli.options import JsonOption, SetOption, SpecArgument, WorkspaceOption, print_json


@contextmanager
def _stoppable() -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal all unwind the search, and exit as the shell expects: 128 + the signal."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    present = [getattr(signal, name) for name in ("SIGINT", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    heeded = [each for each in present if signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, stop) for each in (signal.SIGTERM, *heeded)}
    try:
        yield
    except BaseException:
        if not received:  # a library may have turned the interrupt into an error of its own
            raise
        print("Stopped. Every finished trial is saved: run the same command to go on.", file=sys.stderr)
        raise typer.Exit(128 + received[0]) from None
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def command(
    spec: SpecArgument,
    overrides: SetOption = None,
    address: Annotated[str | None, typer.Option(help="A Ray cluster to run on: HOST:PORT, or auto.")] = None,
    trial: Annotated[int | None, typer.Option(help="Test and register this trial instead of the winner.")] = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search, test the winner once and register it. Run again to resume or extend."""
    with _stoppable(), redirect_stdout(sys.stderr):  # whatever a library or a plug-in prints is not the result
        from hsitune.console import plain_console
        from hsitune.report.terminal.summary import print_summary
        from hsitune.search.run import run

        result = run(spec, workspace, overrides=overrides or (), address=address, trial=trial)
    print_summary(result, plain_console(stderr=as_json))
    if as_json:
        print_json(result.model_dump(mode="json"))
