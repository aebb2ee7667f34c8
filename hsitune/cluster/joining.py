"""Joining a Ray cluster that is already running."""

import logging
import platform
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from hsitune.cluster import overrides
from hsitune.errors import UserError

PACKAGE = Path(__file__).parents[1]
PATIENCE = 5  # seconds, for each answer from the head
SUBMIT = "Run hsitune on one of its nodes with --address auto, or send it there with `ray job submit`."


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Ray retries a head that is not there for minutes, and can crash on a mismatch, so those are looked at first."""
    overrides.keep_on_loopback()  # this process takes its address from its node instead
    host, port = _locate(address)
    try:
        socket.create_connection((host, port), PATIENCE).close()
    except OSError as error:
        raise UserError(
            f"Cannot reach a Ray head at {address}: {error.strerror or error}. "
            "Check the address, and that `ray start --head` is running there."
        ) from None
    import ray

    head = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    environment = {"py_modules": [str(PACKAGE)], "excludes": ["__pycache__"]}
    try:
        with overrides.joining(_own_address(head)) as arguments:
            ray.init(head, runtime_env=environment, log_to_driver=False, logging_level=logging.ERROR, **arguments)
        yield
    finally:
        ray.shutdown()


def _locate(address: str) -> tuple[str, int]:
    if "://" in address:
        raise UserError(f"{address} is not the HOST:PORT of a Ray head, such as 10.0.0.5:6379. {SUBMIT}")
    if address == "auto":
        try:
            return _locate(overrides.running_head())
        except ConnectionError:
            raise UserError(f"No Ray cluster is running on this machine. {SUBMIT}") from None
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname:
            return parts.hostname, parts.port or 6379
    except ValueError:
        pass
    raise UserError(f"{address} is not an address. Give HOST:PORT, such as 10.0.0.5:6379, or auto.")


def _own_address(head: str) -> str:
    """That of the cluster's node on this machine, once the token and the versions have proved right."""
    import ray

    try:
        their_ray, their_python, own = overrides.ask_head(head, PATIENCE)
    except ray.exceptions.AuthenticationError:
        raise UserError(
            f"The Ray cluster at {head} wants a token that this process lacks. Set RAY_AUTH_MODE=token, and "
            "RAY_AUTH_TOKEN_PATH to a file that holds the cluster's token."
        ) from None
    except ray.exceptions.RayError:
        raise UserError(
            f"What listens at {head} does not answer as a Ray head. Give the port of `ray start --head` "
            "(6379 by default), not the dashboard's."
        ) from None
    check_versions(their_ray, their_python, ray.__version__)
    if not own:
        raise UserError(f"This machine is not a node of the Ray cluster at {head}. {SUBMIT}")
    return own


def check_versions(their_ray: str, their_python: str, our_ray: str) -> None:
    parts, our_python = overrides.python_parts_to_match(), platform.python_version()
    if their_ray != our_ray or their_python.split(".")[:parts] != our_python.split(".")[:parts]:
        raise UserError(
            f"The cluster runs Ray {their_ray} on Python {their_python}, and hsitune Ray {our_ray} on Python "
            f"{our_python}. Start the cluster from the environment or image that hsitune is installed in."
        )
