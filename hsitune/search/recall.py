"""What a workspace remembers of a spec's labels: their earlier sets, which were suggested, and which a study saw."""

from dataclasses import replace
from functools import partial

import numpy as np

from hsitune.data.footprint import Footprint
from hsitune.data.image import Pixels
from hsitune.data.scene import Scene
from hsitune.data.splits.sides import NEW
from hsitune.data.splits.split import field_numbers
from hsitune.data.survey import Survey
from hsitune.errors import UserError
from hsitune.labelling.suggested import was_suggested
from hsitune.pipeline.pipeline import Params
from hsitune.spec.past import Past, Recall, no_history
from hsitune.spec.schema import Spec
from hsitune.study.ledger import Ledger, cut_digest, given_digest, read_ledger
from hsitune.study.trials import ranked
from hsitune.workspace import Workspace

STARTS = 12  # settings taken from an earlier study, at most
RUNNERS_UP = 3  # its best trials, which follow the winner's members


def remembered_by(workspace: Workspace) -> Recall:
    return partial(_recall, workspace)


def _recall(workspace: Workspace, spec: Spec, scene: Scene, survey: Survey) -> Past:
    labels = scene.labels
    assert labels is not None
    given, cut = given_digest(spec, labels, survey), cut_digest(spec)
    alike: dict[str, Ledger] = {}
    for ledger in filter(None, map(read_ledger, workspace.study_folders(spec.name)[::-1])):
        if ledger.given == given:
            return ledger.past
        if ledger.cut == cut and spec.split.whole_fields:
            alike.setdefault(ledger.given, ledger)
    pixels, past = Pixels.of(labels.ids), no_history(spec, scene, survey)
    past = replace(past, suggested=past.suggested | was_suggested(workspace, scene, pixels.places))
    if not alike and not spec.search.start_from:
        return past
    ours = Footprint.of(scene, survey.digest, pixels)
    if spec.search.start_from:
        starts, behind = _earlier_study(workspace, spec.search.start_from)
        seen = np.any([ours.among(each) >= 0 for each in behind], axis=0)
        if spec.split.whole_fields:
            field = field_numbers(labels, pixels)
            seen = np.isin(field, field[seen & ~past.suggested])
        past = replace(past, seen=seen & ~past.suggested, starts=starts, behind=behind)
    return replace(past, kept=_kept(ours, list(alike.values())))


def _kept(ours: Footprint, ledgers: list[Ledger]) -> np.ndarray | None:
    """The sides in the study that shares most labels; of several, in the first."""
    found = ((ours.among(ledger.labelled), ledger) for ledger in ledgers)
    place, ledger = max(found, key=lambda pair: np.count_nonzero(pair[0] >= 0), default=(np.zeros(0, int), None))
    return np.where(place >= 0, ledger.sides[:, place], np.int8(NEW)) if ledger and (place >= 0).any() else None


def _earlier_study(workspace: Workspace, reference: str) -> tuple[list[Params], list[Footprint]]:
    """Its best settings, and the labels that they were chosen on."""
    from hsitune.search.journal import read_trials
    from hsitune.tracking.lookup import find_subject

    try:
        workspace.require()
        subject = find_subject(workspace, reference)
    except UserError as error:
        raise UserError(f"search.start_from: {error}") from None
    if not (result := subject.result):
        raise UserError(f"search.start_from: the study of {reference} has not finished. Run its spec again first.")
    if not (ledger := read_ledger(subject.folder)):
        raise UserError(
            f"search.start_from: the study of {reference} is from release 0.1.0, which kept no record of where its "
            "labels lie, so they could not be kept from this one's score. Run its spec again, and start from the "
            "version that gives."
        )
    trials = read_trials(subject.folder)
    best = [trials[number] for number in result.best.members] + ranked(trials, result.objectives)[:RUNNERS_UP]
    return list({trial.number: trial.params for trial in best}.values())[:STARTS], ledger.seen
