"""Registering a study's winner. Each version has a run to itself: the study's own for the first, then new ones."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Run

from hsitune.data.colours import Colour
from hsitune.data.sensor import Sensor
from hsitune.data.splits.split import digest
from hsitune.pipeline.model import Model
from hsitune.report.comparison import exports
from hsitune.report.front import pareto_table
from hsitune.report.terminal.summary import summary_lines
from hsitune.spec.plan import Plan
from hsitune.study.result import Result
from hsitune.study.stored import last_key, read_result
from hsitune.study.trials import Trial, describe
from hsitune.tracking.champion import contest, grounds
from hsitune.tracking.descriptions import describe_lines, provenance, rewritten
from hsitune.tracking.experiments import study_runs
from hsitune.tracking.pages import address_of, ranking_page, run_page
from hsitune.tracking.pyfunc import save_pyfunc
from hsitune.tracking.registry import DETAILS, Registry, Version
from hsitune.tracking.runs import NOTE, StudyRuns, is_active
from hsitune.tracking.server import if_there, registry_uri, tracking_uri
from hsitune.training.metrics import SCORES
from hsitune.workspace import Workspace, created

ABOUT = "The winners of hsitune's searches under this name. Each turns a raw hyperspectral cube into a class map."
SHOWN = ("setting", "validation_oa", "test_oa", "before_final_fit_test_oa", "final_fit", "hsitune.study", "hsitune.key")
STAR = " ★"


def _legend(classes: Iterable[int], names: Mapping[int, str], colours: Mapping[int, Colour], sensor: Sensor) -> str:
    """A digest of what a model knows of its classes and its sensor, beyond what a search depends on."""
    known = [(id_, names.get(id_) or None, colours.get(id_)) for id_ in classes]
    return digest(json.dumps([known, sensor.wavelengths, sensor.nodata, sensor.scale, sensor.offset]))[:8]


def _legend_of(model: Model) -> str:
    return _legend(model.classes, model.names, model.colours, model.sensor)


def key_of(model: Model, fit: str, folder: Path) -> str:
    """What a study knows its model by. One that is deleted and run again has its old id, but not its old models."""
    began = [digest(when)[:6]] if (when := created(folder)) else []
    return "-".join([fit, *began, _legend_of(model)])


def still_registered(workspace: Workspace, plan: Plan, folder: Path, say: Callable[[str], None]) -> Result | None:
    """A finished study's result as it stands in the registry. None if its model must be registered again."""
    registry, key, result = Registry(workspace), last_key(folder), read_result(folder)
    if not (key and result and (version := registry.holding(plan.spec.name, key))):
        say(f"The registry no longer holds this study's model as {plan.spec.name}. Registering it again.")
        return None
    model = registry.load(version)
    if _legend_of(model) != _legend(model.classes, plan.labels.names, plan.labels.colours, plan.survey.sensor):
        say("The classes' names or colours, or the cube's wavelengths or units, have changed. Updating the model.")
        return None
    _place(registry, version, result, new=False)
    return result


def _place(registry: Registry, version: Version, result: Result, new: bool) -> None:
    result.model, result.address = version.uri, address_of(registry.client, version.run)
    result.promotion = contest(registry, version, result.objectives[0], new)


def register(runs: StudyRuns, plan: Plan, result: Result, trials: list[Trial], model: Model, key: str) -> Version:
    """Make the model a version, unless it is one, and fill in where `result` stands. Safe to call again."""
    registry, members = Registry(runs.workspace), [trials[number] for number in result.best.members]
    run = _own_run(runs, key)
    tags = _tags(result, members, key) | grounds(plan) | provenance(runs.preview)
    shown = {name: tags.pop(name) for name in SHOWN if name in tags} | {DETAILS: json.dumps(tags)}
    links = [f"[trial {each.number}]({page})" for each in members if (page := _trial_page(runs, each))]
    ranking = ranking_page(runs.client, runs.client.get_run(runs.parent), [trial.params for trial in trials])
    # Neither the version's number nor its alias, which can change while the text stays.
    lines = [line for line in summary_lines(result) if line[0] != "Model"]
    about = f"Test OA {result.test.oa:.2%}. See {', '.join([*links, f'[all trials by score]({ranking})'])}.\n\n"
    with FileLock(runs.workspace.root / "registry.lock"):
        version = registry.holding(result.name, key)
        if new := version is None or version.run != run.info.run_id:
            _create_version(registry, result.name, run, model, key, shown)
            version = registry.holding(result.name, key)
        assert version
        for name, value in shown.items():  # an extended study may score the same model anew
            if version.tags.get(name) != value:
                registry.client.set_model_version_tag(version.name, str(version.number), name, value)
        description = rewritten(version.description, about + describe_lines([*lines, ("Input", _usage(model))]))
        registry.client.update_model_version(version.name, str(version.number), description)
        _place(registry, registry.find(version.uri), result, new)
    if new and result.promotion and "test_oa" in run.data.metrics:
        result.promotion.reason += " Its earlier version was gone."
    _log_result(runs, run, result, members, about + describe_lines(lines))
    for trial in members:
        _mark(runs, trial, run, "a member of a winning blend" if len(members) > 1 else "a winner")
    return version


def _own_run(runs: StudyRuns, key: str) -> Run:
    parent = runs.client.get_run(runs.parent)
    for run in (parent, *filter(is_active, study_runs(runs.client, runs.folder, "version"))):
        if run.data.tags.get("hsitune.key") == key:
            return run
    taken = "hsitune.key" in parent.data.tags or "test_oa" in parent.data.metrics
    runs.describe(own := runs.start_run("version") if taken else runs.parent)
    runs.client.set_tag(own, "hsitune.key", key)
    return runs.client.get_run(own)


def _blend(result: Result) -> str:
    """Empty for a lone trial."""
    count, distilled = len(result.best.members), bool(result.distillation and result.distillation.kept)
    return f"{'distilled ' * distilled}blend of {count}" if count > 1 or distilled else ""


def _tags(result: Result, members: list[Trial], key: str) -> dict[str, str]:
    setting = " + ".join(describe(trial.params) for trial in members)
    tested = "before_final_fit_test" if result.refitted else "test"
    tags = {
        "setting": (f"{_blend(result)}: {setting}" if _blend(result) else setting)[:2000],
        "final_fit": "all" if result.refitted else "train",
        "hsitune.name": result.name,
        "hsitune.study": result.study,
        "hsitune.key": key,
        "hsitune.fit": key.rpartition("-")[0],  # all but the legend
    }
    tags |= {f"validation_{name}": repr(result.best.validation[name]) for name in SCORES}
    tags |= {f"{tested}_{name}": repr(getattr(result.test, name)) for name in SCORES}
    return tags | {"overlap": repr(result.split.overlap), "position_only_oa": repr(result.split.position_only_oa)}


def _usage(model: Model) -> str:
    channels = f"{model.sensor.bands} bands" + f", then {model.sensor.lidar} of LiDAR" * bool(model.sensor.lidar)
    return f"float32 rows × columns × {channels}. It gives rows × columns class ids, with {model.nodata} at no-data."


def _create_version(registry: Registry, name: str, run: Run, model: Model, key: str, tags: dict[str, str]) -> None:
    client, workspace = registry.client, registry.workspace
    logging.getLogger("mlflow.utils.environment").setLevel(logging.ERROR)  # it warns if there is no pip
    with TemporaryDirectory() as scratch:
        client.log_artifacts(run.info.run_id, str(save_pyfunc(model, Path(scratch))), f"models/{key}")
    if registry.model(name) is None:
        client.create_registered_model(name, description=ABOUT)
    # A server refuses the address of a run that it does not hold itself.
    root = run.info.artifact_uri if registry_uri(workspace) == tracking_uri(workspace) else f"runs:/{run.info.run_id}"
    client.create_model_version(name, f"{root}/models/{key}", run.info.run_id, tags)


def _log_result(runs: StudyRuns, run: Run, result: Result, members: list[Trial], summary: str) -> None:
    client, id_ = runs.client, run.info.run_id
    values = {f"test_{name}": getattr(result.test, name) for name in SCORES}
    values |= {f"test_recall/class_{row.id}": row.recall for row in result.test.classes if row.pixels}
    values |= {f"best_validation_{name}": value for name, value in result.best.validation.items()}
    values |= {"overlap": result.split.overlap, "position_only_oa": result.split.position_only_oa}
    now, step = int(time.time() * 1000), sum(result.trials.model_dump().values())
    client.log_batch(id_, [Metric(name, value, now, step) for name, value in values.items()], synchronous=True)
    _write_note(client, run, summary)
    logged = result.model_copy(update={"workspace": Path(result.workspace).name})  # its path is of this machine only
    client.log_text(id_, logged.model_dump_json(indent=2), "result.json")
    for suffix, text in exports(result).items() if result.comparison else ():
        client.log_text(id_, text, f"comparison{suffix}")
    if result.pareto:
        client.log_text(id_, pareto_table(result).csv(), "pareto.csv")
    if run.info.run_name.rstrip(")").endswith(runs.title):  # unless the user has named it
        winner = _blend(result) or f"trial {members[0].number}, {members[0].stages}"
        client.update_run(id_, name=f"Test OA {result.test.oa:.2%}: {winner} ({runs.title})")
    if id_ != runs.parent:
        client.set_terminated(id_)


def _write_note(client: MlflowClient, run: Run, text: str) -> None:
    client.set_tag(run.info.run_id, NOTE, rewritten(run.data.tags.get(NOTE, ""), text))


def _trial_page(runs: StudyRuns, trial: Trial) -> str | None:
    return run_page(runs.experiment, id_) if (id_ := runs.runs.get(trial.number)) else None


def _mark(runs: StudyRuns, trial: Trial, winner: Run, part: str) -> None:
    run = if_there(runs.client.get_run, id_) if (id_ := runs.runs.get(trial.number)) else None
    if run and is_active(run):
        page = run_page(runs.experiment, winner.info.run_id)
        _write_note(runs.client, run, f"This trial is {part}: see [its test score and registered version]({page}).")
        runs.client.update_run(run.info.run_id, name=run.info.run_name.removesuffix(STAR) + STAR)
