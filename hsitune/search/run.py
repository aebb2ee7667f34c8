"""A search from end to end."""

import errno
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hsitune.cluster.connection import connected
from hsitune.errors import UserError
from hsitune.files import write_whole
from hsitune.report.html.notebook import ShownResult
from hsitune.report.terminal.progress import Display
from hsitune.search.explain import log_report
from hsitune.search.journal import Study, open_study, read_trials, what_changed
from hsitune.search.recall import remembered_by
from hsitune.search.searching import search_on
from hsitune.spec.plan import Plan, make_plan
from hsitune.spec.portable import portable_notes
from hsitune.study.change import label_change
from hsitune.study.ledger import read_ledger, save_ledger
from hsitune.study.preview import save_preview
from hsitune.study.result import Result
from hsitune.study.stored import save_result
from hsitune.tracking.tracker import Tracker
from hsitune.workspace import Workspace


def run(
    spec: str | Path | Mapping[str, Any],
    workspace: str | Path | None = None,
    *,
    overrides: Sequence[str] = (),
    address: str | None = None,
    trial: int | None = None,
    quiet: bool = False,
) -> ShownResult:
    """Search, test the winner once and register it. Call again to resume, or with a larger budget to extend.

    `spec` is a file, a bundled spec's name, or a dict, which may hold arrays. `overrides` are as for `--set`.
    `address` is a Ray cluster's. `trial` registers that trial instead of the winner.
    """
    home = Workspace(workspace)
    plan = make_plan(spec, overrides, remembered_by(home))
    display = Display(plan.objective, quiet, plan.space.fixed)
    for note in plan.notes:
        display.say(note)
    if changed := what_changed(home, plan):
        display.say(
            f"The {' and '.join(changed)} changed since the last study of {plan.spec.name}: starting a new study."
        )
    search, folder = plan.spec.search, home.study_folder(plan.spec.name, plan.identity)
    # `finished` holds the request that the stored result answers.
    budget, finished = [search.trials, search.seconds], folder / "finished"
    request = [*budget, plan.ensemble, search.final_fit, trial]
    answered = json.loads(finished.read_bytes())[: len(request)] if finished.exists() else []
    if answered == request:
        from hsitune.tracking.winners import still_registered

        if result := still_registered(home, plan, folder, display.say):
            if home.writable and not read_ledger(folder):  # as release 0.1.0 left it
                save_ledger(plan, folder)
            display.say("This study has finished. Raise search.trials or search.time to extend it.")
            return ShownResult.of(result, read_trials(folder))

    with _explaining_full_disk(home), ExitStack() as ray:
        cluster = ray.enter_context(connected(address, search.resources))
        home.create()
        with open_study(home, plan) as study, _tracking(home, study, display, bool(answered)) as tracker:
            if more := answered[: len(budget)] != budget:
                finished.unlink(missing_ok=True)
            save_preview(plan, folder)
            save_ledger(plan, folder)
            result, model, fit = search_on(home, study, cluster, tracker, display, trial, more)
            ray.close()
            from hsitune.tracking.registry import Registry
            from hsitune.tracking.winners import key_of, register

            key = key_of(model, fit, folder)
            _name_classes(result, plan)
            result.change = label_change(home, folder, result)
            result.notes = portable_notes(result.notes, plan)
            finished.unlink(missing_ok=True)
            save_result(folder, result, key)
            version = tracker.finish(lambda runs: register(runs, plan, result, study.trials, model, key))
            log_report(folder, result, study.trials, model, version, display.say)
            write_whole(finished, json.dumps(request).encode())
            for path in study.store.glob("refit-*"):  # the winner's may serve again when the study is extended
                if int(path.name.split("-")[1]) not in result.best.members:
                    path.unlink()
    Registry(home).leave_shortcuts(plan.spec.name)
    return ShownResult.of(result, study.trials)


def _name_classes(result: Result, plan: Plan) -> None:
    """A score that was stored has the names of its day."""
    for scores in (result.test, *(tested.test for tested in result.comparison)):
        for row in scores.classes:
            row.name = plan.labels.names.get(row.id, "")


@contextmanager
def _explaining_full_disk(home: Workspace) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        codes = {getattr(cause, "errno", None) for cause in (error, error.__cause__, *error.args)}
        # SQLite's and MLflow's errors carry no code.
        if codes & {errno.ENOSPC, errno.EDQUOT} or (home.exists and shutil.disk_usage(home.root).free < 2**16):
            raise UserError(
                f"The disk is full, at {home.root} or the temporary folder. Every finished trial is saved: "
                "free some space, and run the same command to go on."
            ) from error
        raise


@contextmanager
def _tracking(home: Workspace, study: Study, display: Display, had_runs: bool) -> Iterator[Tracker]:
    tracker = Tracker(home, study.folder, display.say, had_runs)
    for trial in study.trials:
        if trial.state != "running":
            tracker.log(trial)
    try:
        yield tracker
    except BaseException as error:
        tracker.abandon("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
