"""Logging on a thread of its own, so that MLflow never holds up the search."""

import queue
import threading
from typing import TYPE_CHECKING

from hsitune.report.trials import Trial
from hsitune.workspace import Workspace

if TYPE_CHECKING:
    from hsitune.tracking.runs import StudyRuns


class Tracker:
    def __init__(self, workspace: Workspace, name: str, study: str) -> None:
        self._key = workspace, name, study
        self._trials: list[Trial] = []
        self._waiting: queue.SimpleQueue[Trial | None] = queue.SimpleQueue()
        self._runs: StudyRuns | None = None
        self._thread = threading.Thread(target=self._work, name="tracker", daemon=True)
        self._thread.start()

    def log(self, trial: Trial) -> None:
        self._trials.append(trial)
        self._waiting.put(trial)

    def _open(self) -> "StudyRuns":
        from hsitune.tracking.runs import StudyRuns

        return StudyRuns(*self._key)

    def _work(self) -> None:
        try:
            self._runs = self._open()
            while trial := self._waiting.get():
                self._runs.log_trial(trial)
        except Exception:  # the study has the trials; `drain` tries again, and raises
            self._runs = None

    def drain(self) -> "StudyRuns":
        """Wait until every trial is logged."""
        self._waiting.put(None)
        self._thread.join()
        self._runs = self._runs or self._open()
        for trial in self._trials:
            self._runs.log_trial(trial)
        return self._runs
