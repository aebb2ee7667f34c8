"""Joining a Ray cluster that is already running."""

import json
import logging
import os
import platform
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hsitune.cluster.embedded import job_with_path, quiet_start
from hsitune.errors import UserError
from hsitune.offline import keep_ray_on_loopback

PACKAGE = Path(__file__).parents[1]
PATIENCE = 5  # seconds, for each answer from the head
SUBMIT = "Run hsitune on one of its nodes with --address auto, or send it there with `ray job submit`."


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Ray retries a head that is not there for minutes, and can crash on a mismatch, so those are looked at first."""
    keep_ray_on_loopback()  # this process takes its address from its node instead
    host, port = _locate(address)
    try:
        socket.create_connection((host, port), PATIENCE).close()
    except OSError as error:
        raise UserError(
            f"Cannot reach a Ray head at {address}: {error.strerror or error}. "
            "Check the address, and that `ray start --head` is running there."
        ) from None
    import ray
    from ray._common.network_utils import build_address

    head = build_address(host, port)
    environment = {"py_modules": [str(PACKAGE)], "excludes": ["__pycache__"]}
    try:
        with quiet_start():
            ray.init(
                head,
                runtime_env=environment,
                job_config=job_with_path([]),
                log_to_driver=False,
                logging_level=logging.ERROR,
                _node_ip_address=_own_node(head).node_manager_address,
            )
        yield
    finally:
        ray.shutdown()


def _locate(address: str) -> tuple[str, int]:
    if "://" in address:
        raise UserError(f"{address} is not the HOST:PORT of a Ray head, such as 10.0.0.5:6379. {SUBMIT}")
    if address == "auto":
        from ray._private.services import get_ray_address_from_environment

        try:
            return _locate(get_ray_address_from_environment("auto", None))
        except ConnectionError:
            raise UserError(f"No Ray cluster is running on this machine. {SUBMIT}") from None
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname:
            return parts.hostname, parts.port or 6379
    except ValueError:
        pass
    raise UserError(f"{address} is not an address. Give HOST:PORT, such as 10.0.0.5:6379, or auto.")


def _own_node(head: str) -> Any:
    """The cluster's record of the node on this machine, once the token and the versions have proved right."""
    import ray
    from ray._private.services import find_node_ids

    try:
        client = ray._raylet.GcsClient(address=head)  # type: ignore[attr-defined]
        versions = json.loads(client.internal_kv_get(b"CLUSTER_METADATA", b"cluster", PATIENCE))
        nodes = client.get_all_node_info(timeout=PATIENCE).values()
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
    check_versions(versions["ray_version"], versions["python_version"], ray.__version__)
    running_here = find_node_ids()
    here = [node for node in nodes if node.state == node.ALIVE and node.node_id.hex() in running_here]
    if not here:
        raise UserError(f"This machine is not a node of the Ray cluster at {head}. {SUBMIT}")
    return max(here, key=lambda node: node.is_head_node)


def check_versions(their_ray: str, their_python: str, our_ray: str) -> None:
    parts = 2 if os.environ.get("RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL") == "minor" else 3
    our_python = platform.python_version()
    if their_ray != our_ray or their_python.split(".")[:parts] != our_python.split(".")[:parts]:
        raise UserError(
            f"The cluster runs Ray {their_ray} on Python {their_python}, and hsitune Ray {our_ray} on Python "
            f"{our_python}. Start the cluster from the environment or image that hsitune is installed in."
        )
