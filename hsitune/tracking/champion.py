"""Which version a name stands for."""

import json

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.splits.split import digest
from hsitune.spec.plan import Plan
from hsitune.study.change import Outcome, compare
from hsitune.study.preview import read_preview
from hsitune.study.result import Change, Promotion
from hsitune.tracking.registry import Registry, Version
from hsitune.tracking.server import outside_uri

CROWNED = "hsitune.crowned"  # on a model: the version that a search made its champion. Any other is a person's choice


def grounds(plan: Plan) -> dict[str, str]:
    """Tags for what a version is made from. Only scores on the same basis can be compared."""
    labels, wavelengths = plan.labels, plan.survey.sensor.wavelengths
    return {
        "hsitune.basis": digest(plan.survey.digest, plan.splits[0].validation),
        "hsitune.cubes": digest(repr([(data.scene, data.cube) for data in plan.spec.data])),
        "hsitune.labels": digest(Pixels.of(labels.ids), json.dumps([sorted(labels.names.items()), wavelengths])),
    }


def contest(registry: Registry, version: Version, objective: str, new: bool) -> Promotion:
    """Make it the champion if it has earned that. Only a `new` version can displace a person's choice."""
    if (champion := registry.champion(version.name)) is None:
        wins, reason, chosen = True, "there was none before.", False
    else:
        tags = registry.client.get_registered_model(version.name).tags
        chosen = tags.get(CROWNED, "1") != str(champion.number)
        if champion.number == version.number:
            reason = "it was chosen by hand." if chosen else "it already was."
            return Promotion(version=version.number, alias="champion", reason=reason)
        wins, reason = _verdict(registry, version, champion, objective, chosen, new)
        chosen &= _fit(version) == _fit(champion)  # the choice was of the model, which lives on
    if wins:
        set_alias(registry, version, "champion", chosen)
    elif new:
        set_alias(registry, version, "challenger")
    alias = "champion" if wins else "challenger" if new or "challenger" in version.aliases else ""
    return Promotion(version=version.number, alias=alias, reason=reason)


def _fit(version: Version) -> str:
    """Versions of one fit differ only in their names, colours and wavelengths."""
    return version.tags.get("hsitune.fit", version.key)


def _verdict(
    registry: Registry, version: Version, champion: Version, objective: str, chosen: bool, new: bool
) -> tuple[bool, str]:
    other = f"version {champion.number}"
    if not registry.has_files(champion):
        return True, f"the files of {other} are gone."
    if chosen and not new:
        return False, f"{other} was made the champion by hand."
    if _fit(champion) == _fit(version):
        return True, f"it is the model of {other}, brought up to date."
    change = _growth(registry, champion, version) if objective in ("oa", "kappa") else None
    if change and change.verdict != "unclear" and not chosen:
        verb = "beats" if change.verdict == "better" else "falls behind"
        on = f"{100 * abs(change.gain):.1f} points of validation OA on the labels that they share"
        return change.verdict == "better", f"it has more labels, and {verb} {other} by {on}."
    if _outdated(registry, champion, version):
        changed = "labels or wavelengths that have since changed"
        if chosen:
            return False, f"{other} was made the champion by hand, though it is from {changed}."
        if change:
            return True, f"it has more labels than {other}, and is as good within the noise on those that they share."
        return True, f"{other} is from {changed}."
    if champion.tags.get("hsitune.basis") != version.tags["hsitune.basis"]:
        return False, f"the champion, {other}, was scored on other data or validation pixels."
    ours, theirs = (each.scores("validation")[objective] for each in (version, champion))
    verb = "beats" if ours > theirs else "does not beat"
    return ours > theirs, f"its validation {objective} of {ours:.2%} {verb} {other}'s {theirs:.2%}."


def _growth(registry: Registry, champion: Version, version: Version) -> Change | None:
    """How they compare, if labels were only added. A champion that holds a mistake or lacks a class is no rival."""
    folders = [registry.workspace.study_folder(*each.study) for each in (version, champion)]
    now, then = map(read_preview, folders)
    if not (now and then and now.titles == then.titles and now.wavelengths == then.wavelengths):
        return None
    new, old = Outcome.of(folders[0], version.key), Outcome.of(folders[1], champion.key)
    change = compare(new, old, "validation") if new and old else None
    return change if change and not (change.corrected or change.removed) else None


def _outdated(registry: Registry, champion: Version, version: Version) -> bool:
    """Whether it is of the same scene, by its values or its files, as that was labelled before."""
    ours, theirs = version.tags, champion.tags
    if "hsitune.labels" in ours.keys() & theirs.keys():
        same_scene = any(ours[tag] == theirs[tag] for tag in ("data.digest", "hsitune.cubes"))
        return same_scene and ours["hsitune.labels"] != theirs["hsitune.labels"]
    # Release 0.1.0 tagged neither, but its study has a small picture of the labels.
    now, then = (read_preview(registry.workspace.study_folder(*each.study)) for each in (version, champion))
    if not (now and then and now.shape == then.shape):
        return False
    return now.titles != then.titles or not np.array_equal(now.labels, then.labels)


def set_alias(registry: Registry, version: Version, alias: str, chosen: bool = False) -> None:
    client, name, number = registry.client, version.name, str(version.number)
    client.set_registered_model_alias(name, alias, number)
    if alias == "champion":
        client.set_registered_model_tag(name, CROWNED, "none" if chosen else number)
        if "challenger" in version.aliases:
            client.delete_registered_model_alias(name, "challenger")


def promote(registry: Registry, name: str, number: int) -> None:
    if not outside_uri():
        registry.workspace.require_writable()
    registry.require_files(version := registry.find(f"{name}/{number}"))
    set_alias(registry, version, "champion", chosen=True)
