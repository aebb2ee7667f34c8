import socket
from contextlib import suppress
from typing import Annotated

import typer

from hsitune.cli.options import WorkspaceOption
from hsitune.errors import UserError


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    workspace: WorkspaceOption = None,
) -> None:
    """Browse this workspace's trials and models in the MLflow UI."""
    from hsitune.tracking.server import outside_uri, registry_uri
    from hsitune.tracking.ui import serve
    from hsitune.workspace import Workspace

    home = Workspace(workspace)
    if (outside_uri() or "").startswith("http"):
        raise UserError("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that address in a browser.")
    home.require()
    if registry_uri(home).startswith("http"):
        typer.echo("The models are on the server that MLFLOW_REGISTRY_URI names, and only its UI shows them.", err=True)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UserError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    with listener, suppress(KeyboardInterrupt):
        serve(home, listener, lambda address: typer.echo(f"The MLflow UI is at {address} . Ctrl-C stops it.", err=True))
