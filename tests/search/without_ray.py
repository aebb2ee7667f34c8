"""A search in this process, one trial at a time, on a clock that the test may replace."""

from hsitune.cluster.worker import Report
from hsitune.pipeline.cache import Cache
from hsitune.pipeline.validation import Validation
from hsitune.search.driver import Driver
from hsitune.search.journal import Study
from hsitune.training.context import Context


def search(plan, folder, predictions=None):
    """The driver when it has finished, and each complete trial's out-of-fold probabilities by number."""
    folder.mkdir(exist_ok=True)
    driver, predictions = Driver(Study(folder, plan), lambda trial: None), dict(predictions or {})
    data, cache = plan.training_sets(plan.splits)[0], Cache()
    while driver.has_work and (trial := driver.next_trial()):
        driver.started(trial)
        validation = Validation(trial.params, data, plan.objective, Context(), cache)
        for progress in validation:
            driver.report(trial, Report(progress, "", "complete" if progress.step == progress.steps else "running"))
            if trial.state != "running":
                break
        if trial.state == "complete":
            predictions[trial.number] = validation.probabilities
    return driver, predictions
