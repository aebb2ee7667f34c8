"""A Ray of this process's own, which listens on loopback alone and calls no outside address."""

import logging
import os
import re
import secrets
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from hsitune.cluster.resources import Node
from hsitune.offline import keep_ray_on_loopback

HERE = Path(__file__).parent
IDLE_AGENT = [sys.executable, "-I", "-S", str(HERE / "idle_agent.py")]
# Ray adds up to 68 bytes for a socket, whose path may have 107, and takes only ASCII.
FIT_FOR_SOCKETS = re.compile(r"[\w./-]{1,39}", re.ASCII)
SYSTEM = {
    "enable_metrics_collection": False,
    "enable_pipe_based_agent_to_parent_health_check": True,
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "worker_niceness": 0,  # at Ray's 15, any other program on the machine eats a search's time
    "task_events_report_interval_ms": 0,
}


def this_machine() -> Node:
    """The cores that this process may use, and the GPUs that torch can."""
    keep_ray_on_loopback()
    import torch
    from ray._private.utils import get_num_cpus

    cpus = get_num_cpus(override_docker_cpu_warning=True)
    if hasattr(os, "sched_getaffinity"):
        cpus = min(cpus, len(os.sched_getaffinity(0)))
    return Node("", max(1, cpus), torch.cuda.device_count())


@contextmanager
def quiet_start() -> Iterator[None]:
    """Within this, `ray.init` leaves SIGTERM to us, and does not go on to print what the cluster announces."""
    handler = signal.getsignal(signal.SIGTERM)
    with mock.patch("ray._private.utils.set_sigterm_handler"), mock.patch("ray._private.worker.listen_error_messages"):
        yield
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)  # Ray's C++ core puts in one that prints a stack


def job_with_path(folders: list[str]) -> Any:
    """Workers look for modules in `folders` first. Ray would have them look in our working folder, where a user's
    `statistics.py`, or on another node another hsitune, would hide the real one."""
    from ray.job_config import JobConfig

    class Job(JobConfig):
        def _runtime_env_has_working_dir(self) -> bool:
            return True

    return Job(_py_driver_sys_path=[str(Path(folder).absolute()) for folder in reversed(folders)])


@contextmanager
def embedded(machine: Node) -> Iterator[None]:
    """Only the parts of Ray that a search needs. Tasks and actors cannot have a `runtime_env` on it."""
    keep_ray_on_loopback()
    import ray
    from ray._common.utils import get_default_system_temp_dir
    from ray._private import node, parameter, services

    lean = partial(
        parameter.RayParams,
        no_monitor=True,
        include_log_monitor=False,  # type: ignore[arg-type]
        worker_path=str(HERE / "worker_main.py"),
    )
    session = None
    try:
        with ExitStack() as patches:
            patches.enter_context(quiet_start())
            if not _has_token():  # Ray would write one into the home folder, and announce it
                patches.enter_context(mock.patch.dict(os.environ, RAY_AUTH_TOKEN=secrets.token_hex(32)))
            if os.name == "posix" and not FIT_FOR_SOCKETS.fullmatch(get_default_system_temp_dir()):
                patches.enter_context(mock.patch.dict(os.environ, RAY_TMPDIR="/tmp"))
            # The API server probes the clouds' metadata addresses whatever the settings say.
            patches.enter_context(mock.patch.object(node.Node, "start_api_server"))
            patches.enter_context(mock.patch.object(parameter, "RayParams", lean))
            agent = "_build_python_executable_command_memory_profileable"
            patches.enter_context(mock.patch.object(services, agent, return_value=IDLE_AGENT))
            patches.enter_context(mock.patch("ray._private.utils.get_dashboard_dependency_error"))
            context: Any = ray.init(
                "local",
                num_cpus=int(machine.cpus),
                num_gpus=int(machine.gpus),
                resources={"TPU": 0},
                job_config=job_with_path(sys.path),
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _system_config=dict(SYSTEM),
            )
            session = context.address_info["session_dir"]
        yield
    except Exception:
        session = None  # its logs may say what went wrong
        raise
    finally:
        _stop()
        if session:
            shutil.rmtree(session, ignore_errors=True)


def _has_token() -> bool:
    return (
        bool({"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys())
        or (Path.home() / ".ray/auth_token").exists()
    )


def _stop() -> None:
    """Nothing in Ray needs saving, so its processes are killed rather than asked and waited for."""
    import ray
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    if head := ray._private.worker._global_node:
        end_all = head.kill_all_processes

        def kill(**_: object) -> None:
            with suppress(psutil.Error, KeyError):
                workers = psutil.Process(head.all_processes["raylet"][0].process.pid).children(recursive=True)
                for worker in workers:
                    with suppress(psutil.Error):
                        worker.kill()
            end_all(check_alive=False, allow_graceful=False, wait=True)

        head.kill_all_processes = kill
    ray.shutdown()
    AuthenticationTokenLoader.instance().reset_cache()  # a cluster joined next has another token
