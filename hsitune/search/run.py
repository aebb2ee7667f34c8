"""A search from end to end."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hsitune.data.splits import digest
from hsitune.files import write_whole
from hsitune.report.progress import Display
from hsitune.report.result import Result
from hsitune.report.trials import Trial
from hsitune.search.cluster import connected
from hsitune.search.study import Study, open_study, what_changed
from hsitune.spec.plan import make_plan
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
) -> Result:
    """Search, test the winner once and register it. Call again to resume, or with a larger budget to extend.

    `spec` is a file, a bundled spec's name or a dict. `overrides` are as for `--set`. `address` is a Ray cluster's.
    `trial` registers that trial instead of the winner.
    """
    home = Workspace(workspace)
    plan = make_plan(spec, overrides)
    display = Display(plan.objective, quiet)
    for note in plan.notes:
        display.say(note)
    if changed := what_changed(home, plan):
        display.say(
            f"The {' and '.join(changed)} changed since the last study of {plan.spec.name}: starting a new study."
        )
    home.create()
    with open_study(home, plan) as study:
        search = plan.spec.search
        request = json.dumps([search.trials, search.seconds, plan.ensemble, search.final_fit, trial])
        if result := _finished(study, request):
            display.say("This study has finished. Raise search.trials or search.time to extend it.")
        else:
            result = _search(home, study, display, address, trial)
            write_whole(study.folder / "result.json", result.model_dump_json().encode())
            write_whole(study.folder / "finished", _stamp(study, request))
    result.history = study.trials
    return result


def _stamp(study: Study, request: str) -> bytes:
    return f"{len(study.trials)} {request}".encode()


def _finished(study: Study, request: str) -> Result | None:
    """The stored result, if it answers this very request."""
    stamp = study.folder / "finished"
    if stamp.exists() and stamp.read_bytes() == _stamp(study, request):
        return Result.model_validate_json((study.folder / "result.json").read_bytes())
    return None


def _search(home: Workspace, study: Study, display: Display, address: str | None, chosen: int | None) -> Result:
    plan = study.plan
    tracker = Tracker(home, plan.spec.name, plan.identity)
    for trial in study.trials:
        if trial.state != "running":
            tracker.log(trial)
    if study.trials:
        display.say(f"Going on with study {plan.identity}, which has {len(study.trials)} trials.")
    try:
        with connected(address) as cluster:
            # These import Ray, which must wait until `connected` has set its switches.
            from hsitune.search.conclusion import Conclusion
            from hsitune.search.driver import Driver
            from hsitune.search.scheduler import run_trials
            from hsitune.search.store import Store
            from hsitune.search.worker import Job

            store = Store.start(study.folder / "store")

            def ended(trial: Trial) -> None:
                store.acting_for(trial.number).release()
                tracker.log(trial)
                display.trial_ended(trial)

            job = Job(plan.training_sets(plan.splits), plan.objective, plan.spec.search.seed, plan.plugins, store)
            driver = Driver(study, ended)
            if driver.has_work:
                with display.watching(study.trials):
                    run_trials(driver, job, cluster)
            if len(driver.exhausted) == len(plan.groups):
                display.say("Every setting of the space has been tried.")
            conclusion = Conclusion(home, study, job, chosen)
            result, model = conclusion.conclude(cluster, display)
            store.stop()

        runs = tracker.drain()
        from hsitune.tracking.registry import register_winner

        basis = digest(plan.survey.digest, plan.splits[0].validation)
        result.promotion = register_winner(home, runs, model, result, conclusion.key, basis)
        result.model = f"models:/{result.name}/{result.promotion.version}"
        runs.log_result(result)
        runs.close("FINISHED")
    except BaseException as error:
        with suppress(Exception):  # the first error is the one to report
            tracker.drain().close("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    return result
