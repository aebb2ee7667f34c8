"""A search's progress on stderr: a live table in a terminal, and a line for each trial elsewhere."""

import time
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Group
from rich.live import Live
from rich.table import Table

from hsitune.console import plain_console
from hsitune.study.trials import Trial, describe


class Display:
    def __init__(self, objective: str, quiet: bool = False, fixed: Container[tuple[str, str, str]] = ()) -> None:
        self.objective, self.fixed = objective, fixed
        self.console = plain_console(stderr=True, quiet=quiet)

    def say(self, message: str) -> None:
        self.console.print(message, soft_wrap=True)

    def trial_ended(self, trial: Trial) -> None:
        if not self.console.is_terminal or trial.state == "failed":
            outcome = trial.reason if trial.state == "failed" else f"{self.objective} {self._score(trial)}"
            setting = describe(trial.params, self.fixed)
            self.say(f"trial {trial.number} {trial.state} in {trial.seconds:.1f} s: {setting}: {outcome}")

    @contextmanager
    def watching(self, trials: list[Trial]) -> Iterator[None]:
        """Keep a table of `trials` on the screen while the search adds to them."""
        if not self.console.is_terminal:
            yield
            return
        start = time.monotonic()
        with Live(get_renderable=lambda: self._table(list(trials), start), console=self.console, refresh_per_second=2):
            yield

    def _score(self, trial: Trial) -> str:
        return f"{trial.scores[self.objective]:.2%}" if trial.scores else "-"

    def _table(self, trials: list[Trial], start: float) -> Group:
        complete = [trial for trial in trials if trial.state == "complete"]
        best = sorted(complete, key=lambda trial: trial.rank([self.objective]), reverse=True)[:5]
        table = Table("trial", "state", f"validation {self.objective}", "step", "setting", box=box.SIMPLE_HEAD)
        for trial in best + [trial for trial in trials if trial.state == "running" and not trial.paused][:10]:
            step = f"{trial.progress.step}/{trial.progress.steps}" if trial.progress.steps else "-"
            table.add_row(str(trial.number), trial.state, self._score(trial), step, describe(trial.params, self.fixed))
        states = Counter("paused" if trial.paused else trial.state for trial in trials)
        counts = ", ".join(f"{count} {state}" for state, count in states.items())
        return Group(table, f"{time.monotonic() - start:.0f} s: {counts or 'starting workers'}")
