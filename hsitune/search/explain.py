"""A study's report, from its folder to the page and to the copy on its MLflow run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from hsitune.errors import UserError
from hsitune.methods.plugins import load_plugin
from hsitune.pipeline.model import Model
from hsitune.report.html.full_map import affordable_stride, draw_map, store_map, stored_map
from hsitune.report.html.page import Page, build_page
from hsitune.report.html.record import Record
from hsitune.report.html.row_maps import row_maps
from hsitune.search.importance import importances
from hsitune.search.journal import read_trials
from hsitune.spec.plan import Plan, make_plan
from hsitune.study.ledger import as_recorded
from hsitune.study.preview import Preview, read_preview
from hsitune.study.result import Result
from hsitune.study.stored import last_key, stored_spec
from hsitune.study.trials import Trial
from hsitune.tracking.server import connect, describe_failure
from hsitune.workspace import Workspace

if TYPE_CHECKING:
    from hsitune.tracking.registry import Version

Say = Callable[[str], None]


@contextmanager
def _optional(what: str, say: Say) -> Iterator[None]:
    """No picture is worth failing a command for."""
    try:
        yield
    except Exception as error:
        reason = describe_failure(error) or (str(error).splitlines() or [type(error).__name__])[0]
        say(f"{what}: {reason}")


def _record(folder: Path, result: Result | None, trials: list[Trial]) -> Record:
    if (preview := read_preview(folder)) is None:
        raise UserError(f"The study {folder.parent.name} stopped as it started. Run its spec again.")
    record = Record(folder, preview, trials, result)
    record.importances = importances({trial.number: record.score(trial) for trial in record.scored}, record.searched)
    return record


def log_report(folder: Path, result: Result, trials: list[Trial], model: Model, version: "Version", say: Say) -> None:
    """The last step of a search: the report, without its slow parts. It never fails."""
    with _optional("The model is registered, but its report was not logged", say):
        record = _record(folder, result, trials)
        record.model = model
        _log(record, build_page(record), version)


def write_report(
    folder: Path,
    write: Callable[[bytes], None],
    say: Say,
    result: Result | None = None,
    version: "Version | None" = None,
) -> None:
    """Hand the whole report to `write`, then refresh the logged copy."""
    from hsitune.tracking.registry import load

    trials, home = read_trials(folder), Workspace(folder.parents[2])
    if result and version and version.key != last_key(folder):  # the study has gone on without it
        trials = trials[: sum(result.trials.model_dump().values())]
    record = _record(folder, result, trials)
    record.thorough = True
    for source in record.preview.plugins:
        load_plugin(source)

    def note(message: str) -> None:
        record.notes.append(message)
        say(message)

    if version:
        with _optional("The model could not be loaded, so its bands and features are left out", note):
            record.model = load(version.uri, home.root)
            record.preview = _as_known_to(record.model, record.preview)
    elif result:
        note("This result has no registered version. Run its spec again to register it.")
    if result:
        _add_slow_parts(record, result, home.writable, note)
    page = build_page(record)
    write(page.html.encode())
    if home.writable and (version or not result):
        with _optional("The copy in MLflow was not refreshed", say):
            _log(record, page, version)


def _add_slow_parts(record: Record, result: Result, writable: bool, note: Say) -> None:
    """Those that need the study's scene, unless an earlier report has stored them."""
    from hsitune.report.html.embedding import embed, stored_embedding

    folder, preview = record.folder, record.preview
    record.embedding, record.full_map = stored_embedding(folder, result), stored_map(folder, result)
    if not (model := record.model):
        return

    @cache
    def plan() -> Plan:
        found = make_plan(stored_spec(folder, result), recall=as_recorded(folder))
        if found.survey.digest != preview.digest:
            raise UserError("its values, or the way that they are read, have changed.")
        return found

    stride, kept = affordable_stride(result, (preview.shape[0], preview.shape[1])), record.map
    if not (kept and kept.registered and kept.confidence is not None and kept.stride <= stride):
        with _optional("The map is the small one that the search left, as a new one needs the study's own scene", note):
            record.full_map = draw_map(model, plan().scene, stride)
            if writable:
                store_map(folder, result, record.full_map)
    if not record.embedding:
        with _optional("The t-SNE is left out, as it needs the study's own scene", note):
            record.embedding = embed(folder, result, model, plan())


def _as_known_to(model: Model, preview: Preview) -> Preview:
    """The study's names and colours are those of its last run, and an earlier version has its own."""
    classes = [
        (id_, model.names.get(id_, "") if id_ in model.classes else name, model.colours.get(id_, colour))
        for id_, name, colour in preview.classes
    ]
    return replace(preview, classes=classes, wavelengths=list(model.sensor.wavelengths or ()) or None)


def _log(record: Record, page: Page, version: "Version | None") -> None:
    """On the version's run. A study that has yet to finish has only its own."""
    from hsitune.tracking.experiments import study_runs
    from hsitune.tracking.runs import log_files

    client = connect(Workspace(record.folder.parents[2]))
    files = {"report.html": page.html.encode()} | {f"figures/{name}": image for name, image in page.figures.items()}
    if record.result and record.result.comparison:
        files |= {f"figures/{name}": image for name, image in row_maps(record.folder, record.preview, record.result)}
    for run in [version.run] if version else [run.info.run_id for run in study_runs(client, record.folder, "study")]:
        log_files(client, run, files)
