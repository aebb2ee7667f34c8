"""A study's trials and its conclusion, on a cluster."""

from hsitune.cluster.connection import Cluster
from hsitune.cluster.resources import MOST_THREADS
from hsitune.pipeline.model import Model
from hsitune.report.terminal.progress import Display
from hsitune.search.journal import Study
from hsitune.spec.plan import Plan
from hsitune.spec.schema import Resources
from hsitune.study.result import Result
from hsitune.study.trials import Trial
from hsitune.tracking.tracker import Tracker
from hsitune.workspace import Workspace


def _resources(plan: Plan, cluster: Cluster) -> Resources:
    """One core a trial, unless the search has too few trials to fill this machine so."""
    search = plan.spec.search
    if search.resources.cpu or not search.trials or not cluster.embedded:
        return search.resources
    share = int(cluster.cpus) // (search.trials * len(plan.groups))
    return search.resources.model_copy(update={"cpu": max(1, min(share, MOST_THREADS))})


def search_on(
    home: Workspace,
    study: Study,
    cluster: Cluster,
    tracker: Tracker,
    display: Display,
    chosen: int | None,
    more: bool = True,
) -> tuple[Result, Model, str]:
    """The result, the model, and the key that names it. Without `more`, no trial is run."""
    # These imports wait until `connected` has set Ray's switches.
    from hsitune.cluster.store import Store
    from hsitune.cluster.worker import Job
    from hsitune.search.conclusion import Conclusion
    from hsitune.search.driver import Driver

    plan, store = study.plan, Store.start(study.store)

    def ended(trial: Trial) -> None:
        store.acting_for(trial.number).release()
        tracker.log(trial)
        display.trial_ended(trial)

    try:
        if more and study.trials:
            display.say(f"Going on with study {plan.identity}, from trial {len(study.trials)}.")
        driver = Driver(study, ended)
        job = Job(plan.training_sets(plan.splits), plan.objective, plan.spec.search.seed, plan.plugins, store)
        if more and driver.has_work:
            from hsitune.cluster.dispatcher import Dispatcher
            from hsitune.cluster.tuning import run_trials

            tracker.start()  # only now, or importing MLflow would hold up the first trial
            with display.watching(study.trials):
                run_trials(Dispatcher(driver, job, cluster, _resources(plan, cluster), display.say), study.folder)
        if len(driver.exhausted) == len(plan.groups):
            display.say("Every setting of the space has been tried.")
        conclusion = Conclusion(home, study, job, chosen)
        return *conclusion.conclude(cluster, display), conclusion.key
    finally:
        store.stop()
