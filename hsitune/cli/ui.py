import socket
from typing import Annotated

import typer

from hsitune.cli.options import WorkspaceOption
from hsitune.errors import UserError


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    workspace: WorkspaceOption = None,
) -> None:
    """Browse this workspace's trials and models in the MLflow UI."""
    from hsitune.tracking.server import outside_uri, require, serve_ui
    from hsitune.workspace import Workspace

    home = Workspace(workspace)
    if (outside_uri() or "").startswith("http"):
        raise UserError("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that address in a browser.")
    require(home)
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise UserError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    typer.echo(f"Starting the MLflow UI at http://127.0.0.1:{port}. Ctrl-C stops it.", err=True)
    serve_ui(home, port)
