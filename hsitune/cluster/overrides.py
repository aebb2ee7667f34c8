"""Every use of Ray's private parts, each with what the public way would lose.

The embedded Ray also runs this file as a script, for its workers and agents, so its head imports no package.
"""

import gc
import json
import os
import re
import runpy
import secrets
import signal
import socket
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

OLDEST, NEWEST = (2, 56), (2, 61)
UNLIMITED = 10**6


@contextmanager
def _fitting() -> Iterator[None]:
    """Names are looked up within this, before anything starts: an override that missed could let Ray call out."""
    import ray

    from hsitune.errors import UserError

    try:
        if not OLDEST <= tuple(map(int, re.findall(r"\d+", ray.__version__)[:2])) <= NEWEST:
            raise ImportError("it is not a version that has been tested")
        yield
    except (ImportError, AttributeError) as error:
        wanted = "ray[tune]>={}.{},<{}.{}".format(*OLDEST, NEWEST[0], NEWEST[1] + 1)
        raise UserError(f"hsitune does not fit Ray {ray.__version__}: {error}. Run: pip install '{wanted}'") from error


def _replace(undo: ExitStack, owner: object, name: str, value: object) -> None:
    undo.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _nothing(*_: object, **__: object) -> None:
    pass


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


# Starting Ray, and joining it


def keep_on_loopback() -> None:
    """Otherwise Ray listens on every interface, and finds its address by aiming a socket at a public server."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    with _fitting():
        from ray._private import ray_constants

        if ray_constants.ENABLE_RAY_CLUSTER:  # Ray was imported first
            ray_constants.ENABLE_RAY_CLUSTER = False


@contextmanager
def _connecting(folders: list[str]) -> Iterator[dict[str, Any]]:
    """Arguments for `ray.init`, with which workers look for modules in `folders` first."""
    handler = signal.getsignal(signal.SIGTERM)
    with ExitStack() as undo:
        with _fitting():
            from ray._private import utils, worker
            from ray.job_config import JobConfig

            # SIGTERM would end the command with no message, and what the cluster announces would land in --json.
            _replace(undo, utils, "set_sigterm_handler", _nothing)
            _replace(undo, worker, "listen_error_messages", _nothing)
            # Workers would look in our working folder, where a user's `statistics.py` would hide the real one.
            _replace(undo, JobConfig, "_runtime_env_has_working_dir", lambda _: True)
            job = JobConfig()
            job._py_driver_sys_path += [str(Path(folder).absolute()) for folder in reversed(folders)]
        yield {"job_config": job}
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)  # Ray's C++ core puts in one that prints a stack


@contextmanager
def starting() -> Iterator[dict[str, Any]]:
    """Arguments for `ray.init`, to start only the parts that a search needs. No task can have a `runtime_env` then."""
    keep_on_loopback()
    with ExitStack() as undo:
        with _fitting():
            from ray._private import node, parameter, services, utils
            from ray._raylet import Config  # type: ignore[attr-defined]

            # The API server probes the clouds' metadata addresses, whatever the settings say.
            _replace(undo, node.Node, "start_api_server", _nothing)
            # With its agents, its monitors and workers started ahead, Ray takes 5.4 CPU seconds to start, not 1.9.
            idle = [sys.executable, "-I", "-S", __file__, "agent"]
            _replace(undo, services, "_build_python_executable_command_memory_profileable", lambda *_: idle)
            _replace(undo, utils, "get_dashboard_dependency_error", _nothing)
            lean = {"no_monitor": True, "include_log_monitor": False, "worker_path": __file__}
            # The usual name leaves a socket's path too little room for the folder's.
            _replace(undo, parameter, "RayParams", partial(parameter.RayParams, session_name="session", **lean))  # type: ignore[arg-type]
            # Older Rays want no token by default, and newer ones write theirs into the home folder.
            mode = os.environ.get("RAY_AUTH_MODE", "token")
            undo.enter_context(environment(RAY_AUTH_MODE=mode, RAY_AUTH_TOKEN=secrets.token_hex(32)))
            Config.initialize("")  # reads the variables again
            _forget_token()
        system = {
            "enable_metrics_collection": False,
            "task_events_report_interval_ms": 0,
            "enable_pipe_based_agent_to_parent_health_check": True,
            "enable_worker_prestart": False,
            "prestart_worker_first_driver": False,
            "worker_niceness": 0,  # at Ray's 15, any other program on the machine eats a search's time
        }
        yield undo.enter_context(_connecting(sys.path)) | {"_system_config": system}


def _forget_token() -> None:
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()


def stop() -> None:
    """Nothing in the embedded Ray needs saving, so it is killed. Asking it and waiting takes 1.4 s, not 0.2 to 0.5."""
    import psutil
    import ray

    def kill(end_all: Callable[..., None], **_: object) -> None:
        with suppress(psutil.Error, KeyError):
            for worker in psutil.Process(head.all_processes["raylet"][0].process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    worker.kill()
        end_all(check_alive=False, allow_graceful=False, wait=True)

    head: Any = ray._private.worker._global_node
    if head:
        head.kill_all_processes = partial(kill, head.kill_all_processes)
    ray.shutdown()
    _forget_token()  # a cluster joined next has another


def running_head() -> str:
    """The address that `auto` stands for, or a ConnectionError."""
    with _fitting():
        from ray._private.services import get_ray_address_from_environment

    return get_ray_address_from_environment("auto", None)


def ask_head(head: str, timeout: int) -> tuple[str, str, str | None]:
    """Its Ray and Python versions, and the address of its node on this machine.

    `ray.init` would find these out too, but it retries for minutes, crashes on some mismatches, and learns this
    machine's address by aiming a socket at a public server.
    """
    with _fitting():
        from ray._private.services import find_node_ids
        from ray._raylet import GcsClient  # type: ignore[attr-defined]

    client = GcsClient(address=head)
    versions = json.loads(client.internal_kv_get(b"CLUSTER_METADATA", b"cluster", timeout))
    ids, nodes = find_node_ids(), client.get_all_node_info(timeout=timeout).values()
    here = [node for node in nodes if node.state == node.ALIVE and node.node_id.hex() in ids]
    own = max(here, key=lambda node: node.is_head_node).node_manager_address if here else None
    return versions["ray_version"], versions["python_version"], own


def python_parts_to_match() -> int:
    return 2 if os.environ.get("RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL") == "minor" else 3


@contextmanager
def joining(own_address: str) -> Iterator[dict[str, Any]]:
    """Arguments for `ray.init`."""
    with _connecting([]) as arguments:
        yield arguments | {"_node_ip_address": own_address}


# Tune


@contextmanager
def tuning() -> Iterator[dict[str, Exception]]:
    """For `Tuner.fit`. The dict gets each failed trial's error by its id, as Tune tells its scheduler none."""
    errors: dict[str, Exception] = {}
    with ExitStack() as undo:
        with _fitting():
            from ray.tune import tune

            _replace(undo, tune, "TuneController", _controller(errors, undo))
        yield errors


def _controller(errors: dict[str, Exception], undo: ExitStack) -> type:
    import ray
    from ray.exceptions import RayActorError, RayTaskError
    from ray.tune.execution.tune_controller import TuneController

    class Controller(TuneController):
        def __init__(self, **arguments: Any) -> None:
            super().__init__(**arguments)
            with _fitting():
                workers = self._actor_manager
                # Tune ends a worker that is idle for a moment, and a new one takes 4 CPU seconds to import.
                _replace(undo, self._actor_cache, "_max_num_objects", defaultdict(lambda: UNLIMITED))
                # It gives each worker a runtime environment, which needs an agent.
                _replace(undo, self._class_cache, "get", ray.remote)
                # It ends the whole search when Ray kills one worker for memory.
                _replace(undo, workers, "_actor_task_failed", partial(as_a_death, workers._actor_task_failed))
                undo.callback(workers.cleanup)

        def _cleanup_trials(self) -> None:
            """Tune waits 5 s or more for busy workers at the time limit, and leaves them running after Ctrl-C."""

        def _maybe_reuse_cached_actor(self, trial: Any) -> bool:
            """Tune ends a worker that is still importing whenever another falls idle, so short trials only get one."""
            actor = self._trial_to_actor.get(trial)
            starting = actor and self._actor_manager.is_actor_started(actor) and trial not in self._resetting_trials
            return not starting and super()._maybe_reuse_cached_actor(trial)

        def _mark_trial_to_checkpoint(self, trial: Any) -> None:
            """Tune's last snapshot, which nothing reads, is a quarter of its work on cheap trials."""

        def _trial_task_failure(self, trial: Any, exception: Exception) -> None:
            errors[trial.trial_id] = exception
            super()._trial_task_failure(trial, exception)

    def as_a_death(fail: Callable[[Any, Exception], None], tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, RayActorError | RayTaskError):
            exception = RayActorError(error_msg=f"{type(exception).__name__}: {exception}")
        fail(tracked_actor_task, exception)

    for name in filter(re.compile("_[a-z]").match, vars(Controller)):
        getattr(TuneController, name)  # or the override would never be called
    return Controller


# As a script


def _be_idle_agent() -> None:
    """A raylet insists on two agents. This tells it that there is nothing to call, and lasts as long as it does."""
    options = dict(word.split("=", 1) for word in sys.argv if "=" in word)
    ports = dict.fromkeys(("metrics_agent_port", "metrics_export_port", "dashboard_agent_listen_port"), -1)
    with socket.socket() as dead_end:
        if "--runtime-env-agent-port" in options:  # this one must be real; held, it can be no other program's
            dead_end.bind(("127.0.0.1", 0))
            ports = {"runtime_env_agent_port": dead_end.getsockname()[1]}
        for name, port in ports.items():
            scratch = Path(options["--session-dir"], f".{name}")
            scratch.write_text(str(port), "ascii")
            scratch.replace(scratch.with_name(f"{name}_{options['--node-id']}"))
        sys.stdin.read()


def _be_worker() -> None:
    """As Ray's own starts, but faster, and never outliving its raylet."""
    gc.set_threshold(100_000)  # at the default of 700, collecting takes a third of the time that imports do
    from ray._private import utils

    if sys.platform == "linux":
        utils.set_kill_on_parent_death_linux()
        if os.getppid() != int(os.environ["RAY_RAYLET_PID"]):  # it ended before that took effect
            sys.exit(1)
    runpy.run_module("ray._private.workers.default_worker", run_name="__main__")


if __name__ == "__main__":
    if sys.argv[1] == "agent":
        _be_idle_agent()
    else:
        # Without this folder, whose files would hide modules of the same names.
        sys.path = [folder for folder in sys.path if Path(folder) != Path(__file__).resolve().parent]
        _be_worker()
