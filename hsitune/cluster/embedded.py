"""A Ray of this process's own, which listens on loopback alone and calls no outside address."""

import logging
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from joblib import cpu_count

from hsitune.cluster import overrides
from hsitune.cluster.resources import Node

# A socket's path may have 103 bytes, all ASCII, and this much is left of them.
FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,48}", re.ASCII)
PREFIX = "hsitune-"
HOST = f"on-{platform.node()}"  # on a shared disk, another machine's locks may not show


def this_machine() -> Node:
    """The cores that this process may use, and the GPUs that torch counts."""
    import torch

    return Node("", cpu_count(), torch.cuda.device_count())


@contextmanager
def embedded(machine: Node) -> Iterator[None]:
    with session_folder() as folder, ExitStack() as running:
        with overrides.starting() as arguments, overrides.environment(RAY_TMPDIR=str(folder)):
            import ray

            running.callback(overrides.stop)
            ray.init(
                "local",
                num_cpus=int(machine.cpus),
                num_gpus=int(machine.gpus),
                resources={"TPU": 0},
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                **arguments,
            )
        yield


@contextmanager
def session_folder() -> Iterator[Path]:
    """For Ray's sockets and logs. One that a killed or failed run leaves is removed by the next run."""
    root = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    if os.name == "posix" and not FIT_FOR_SOCKETS.fullmatch(root):
        root = "/tmp"
    Path(root).mkdir(parents=True, exist_ok=True)
    _remove_dead(Path(root))
    folder, failed = Path(tempfile.mkdtemp(prefix=PREFIX, dir=root)), False
    try:
        with FileLock(folder / "lock"):
            (folder / HOST).touch()
            yield folder
    except Exception:
        failed = True  # its logs may say what went wrong
        raise
    finally:
        if not failed:
            shutil.rmtree(folder, ignore_errors=True)


def _remove_dead(root: Path) -> None:
    """A run marks its folder once it holds the lock, which it then holds for as long as it lives."""
    for folder in root.glob(f"{PREFIX}*"):
        with suppress(OSError):  # it is held, or another user's
            if not folder.is_symlink() and (folder / HOST).exists():
                with FileLock(folder / "lock", blocking=False):
                    (folder / HOST).unlink()
                shutil.rmtree(folder)
