"""A study's report, from its folder to the page and to the copy on its MLflow run."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hsitune.errors import UserError
from hsitune.methods.plugins import load_plugin
from hsitune.pipeline.model import Model
from hsitune.report.html.page import Page, build_page
from hsitune.report.html.record import Record
from hsitune.search.importance import importances
from hsitune.search.journal import read_trials
from hsitune.study.preview import read_preview
from hsitune.study.result import Result
from hsitune.study.stored import read_result
from hsitune.study.trials import Trial
from hsitune.tracking.server import describe_failure
from hsitune.workspace import Workspace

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
    record.importances = importances(record.scored, record.searched, record.objective)
    return record


def log_report(folder: Path, result: Result, trials: list[Trial], model: Model, say: Say) -> None:
    """The last step of a search: the report, without its slow parts. It never fails."""
    with _optional("The model is registered, but its report was not logged", say):
        record = _record(folder, result, trials)
        record.model = model
        _log(record, build_page(record))


def write_report(folder: Path, write: Callable[[bytes], None], say: Say) -> None:
    """Hand the whole report to `write`, then refresh the logged copy."""
    from hsitune.report.html.embedding import embed, stored_embedding
    from hsitune.tracking.registry import load

    record = _record(folder, result := read_result(folder), read_trials(folder))
    record.thorough = True
    for source in record.preview.plugins:
        load_plugin(source)

    def note(message: str) -> None:
        record.notes.append(message)
        say(message)

    if result:
        with _optional("The model could not be loaded, so its bands and features are left out", note):
            record.model = load(result.model, result.workspace)
        record.embedding = stored_embedding(folder, result)
        if record.model and not record.embedding:
            with _optional("The t-SNE is left out, as it needs the study's own scene", note):
                spec = json.loads((folder / "study.json").read_bytes())["spec"]
                spec["split"] = spec.get("split", {}) | {
                    "protocol": result.split.protocol
                }  # format 1's default differs
                record.embedding = embed(folder, result, record.model, spec)
    page = build_page(record)
    write(page.html.encode())
    with _optional("The copy in MLflow was not refreshed", say):
        _log(record, page)


def _log(record: Record, page: Page) -> None:
    from hsitune.tracking.runs import log_files

    files = {"report.html": page.html.encode()} | {f"figures/{name}": image for name, image in page.figures.items()}
    log_files(Workspace(record.folder.parents[2]), record.name, record.folder.name, files)
