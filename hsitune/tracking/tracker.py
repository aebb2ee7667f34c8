"""Logging on a thread of its own, so that MLflow never holds up the search, even when it is down."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hsitune.errors import UserError
from hsitune.study.trials import Trial
from hsitune.tracking.server import describe_failure, is_outage
from hsitune.workspace import Workspace

if TYPE_CHECKING:
    from hsitune.tracking.runs import StudyRuns

BATCH = 200  # trials
GATHER = 0.5  # seconds for which trials gather between writes
PAUSE = 2.0  # seconds between tries
PATIENCE = 120.0  # seconds for which a finished search waits for a server that is down
GRACE = 5.0  # seconds that a stopped search spends on logging


class Tracker:
    """After a failure it reads back what the server holds, so that a call whose answer was lost is not made twice."""

    def __init__(self, workspace: Workspace, folder: Path, say: Callable[[str], None], had_runs: bool = False) -> None:
        self._workspace, self._folder, self._say, self._had_runs = workspace, folder, say, had_runs
        self._trials: list[Trial] = []
        self._done = 0  # of those, since the runs were opened
        self._runs: StudyRuns | None = None
        self._failing = False
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="tracker", daemon=True)

    def start(self) -> None:
        """Without this, `finish` does all the logging."""
        self._thread.start()

    def log(self, trial: Trial) -> None:
        self._trials.append(trial)
        self._wake.set()

    def finish[Answer](self, last: Callable[["StudyRuns"], Answer]) -> Answer:
        """Log every trial, then call `last`, which must be safe to call again, and close the study's run."""
        self._stop_thread(None)

        def all_of_it(runs: "StudyRuns") -> Answer:
            answer = last(runs)
            runs.close("FINISHED")
            return answer

        deadline, told = time.monotonic() + PATIENCE, False
        while True:
            try:
                return self._attempt(all_of_it)
            except Exception as error:
                if not (reason := describe_failure(error)):
                    raise
                if not is_outage(error) or time.monotonic() > deadline:
                    raise UserError(
                        f"{reason} The search and its test are saved: once that is put right, run the same command "
                        "to log the trials and register the model."
                    ) from error
                if not told:
                    self._say(f"{reason} Waiting up to {PATIENCE:g} s for it.")
                    told = True
            time.sleep(PAUSE)

    def abandon(self, status: str) -> None:
        """Close the study's run if that can be done soon. The next attempt logs whatever is left."""
        self._stop_thread(GRACE)
        if runs := self._runs:

            def close() -> None:
                with suppress(Exception):
                    runs.close(status)

            closer = threading.Thread(target=close, daemon=True)
            closer.start()
            closer.join(GRACE)

    def _stop_thread(self, timeout: float | None) -> None:
        self._closing.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(timeout)

    def _open(self) -> "StudyRuns":
        from hsitune.tracking.runs import StudyRuns

        if not self._runs or self._runs.deleted:
            self._runs, self._done = StudyRuns(self._workspace, self._folder, self._say, self._had_runs), 0
            self._had_runs = True
        return self._runs

    def _attempt[Answer](self, then: Callable[["StudyRuns"], Answer]) -> Answer:
        while True:
            runs = self._open()
            try:
                while batch := self._trials[self._done : self._done + BATCH]:
                    runs.log_trials(batch)
                    self._done += len(batch)
                return then(runs)
            except Exception as error:
                if not describe_failure(error):
                    raise
                self._runs = None
                if is_outage(error) or not runs.deleted:
                    raise

    def _work(self) -> None:
        while True:
            self._wake.clear()
            last = self._closing.is_set()
            try:
                self._attempt(lambda runs: None)
            except Exception as error:  # the study has the trials, and `finish` raises what persists
                self._runs = None
                if not self._failing:
                    reason = describe_failure(error) or f"Logging to MLflow failed: {error}".splitlines()[0] + "."
                    self._say(f"{reason} The search goes on; its runs will be filled in.")
                self._failing = True
                if self._closing.wait(PAUSE):
                    return
                continue
            if self._failing:
                self._say("MLflow is back, and has every trial.")
            self._failing = False
            if last:
                return
            self._closing.wait(GATHER)
            self._wake.wait()
