"""The report's first screen: what a client asks, answered in plain words."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.report.html.map_sections import rounded
from hsitune.report.html.record import Record
from hsitune.report.html.svg import shortened
from hsitune.report.terminal.summary import command
from hsitune.spec.arrays import is_in_memory
from hsitune.spec.portable import relative_names
from hsitune.study.result import Change, Result
from hsitune.study.scores import ClassScores, Scores
from hsitune.study.stored import stored_spec
from hsitune.workspace import Workspace

WEAK = 0.7  # of a class's precision or recall
FEW = 10  # scored pixels
MOST_NAMED = 5
_AMONG = "drawn at random from among the training pixels, so expect less on new ground"
_APART = "on ground that was set apart from training"
HELPED = {"better": "it is better", "worse": "it is worse", "unclear": "it is not clearly better or worse"}
HELD_OUT = {
    "nested": "each mapped by models that had not learned it",
    "spatial": _APART,
    "held_out": _APART,
    "per_class": _AMONG,
    "fraction": _AMONG,
}


@dataclass(frozen=True)
class Answer:
    question: str
    text: str = ""
    lead: str = ""  # in large type
    points: list[tuple[str, str]] = field(default_factory=list)  # each with its subject
    steps: list[tuple[str, list[str]]] = field(default_factory=list)  # each with its commands


def answers(record: Record) -> list[Answer]:
    if not (result := record.result):
        return []
    doubts = list(_doubts(record, result))
    return [_subject(record, result), _quality(result), _trust(doubts), _next_steps(record, result, bool(doubts))]


def _sources(record: Record, result: Result) -> list[dict[str, Any]]:
    data = stored_spec(record.folder, result)["data"]
    return data if isinstance(data, list) else [data]


def _typed(path: str) -> str:
    """From the working folder. The page is logged and handed over, so it names no folder that leads elsewhere."""
    return os.path.normpath(relative_names([path], Path.cwd())[path])


def _file(source: dict[str, Any], key: str) -> str:
    """Empty if there is none."""
    return _typed(name) if (name := source.get(key)) and not is_in_memory(name) else ""


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _subject(record: Record, result: Result) -> Answer:
    preview = record.preview
    names = [_file(source, "scene") or Path(_file(source, "cube")).name for source in _sources(record, result)]
    names = [name for name in names if name]
    extent = f"{len(preview.images):,} images" if preview.images else "{:,} × {:,} pixels".format(*preview.shape)
    if preview.hectares:
        side, area = 100 * preview.hectares**0.5, rounded(preview.valid * preview.hectares)
        extent += f"{' with pixels' * bool(preview.images)} of {side:.3g} m, about {area} ha"
    classes = _some([shortened(name, 30) for _, name, _ in preview.classes if name], MOST_NAMED + 1)
    text = f"{_some(names, 2) or 'A scene'} ({extent}), in {len(preview.classes)} classes"
    text += f": {classes}. " if classes else ". "
    text += "Ground of any other kind is shown as one of them. "
    text += f"The model, {result.model}," if result.model else "The model"
    concluded = record.trials[: sum(result.trials.model_dump().values())]
    if started := max((trial.started for trial in concluded), default=0):
        day = datetime.fromtimestamp(started).astimezone()
        text += f" was made on {day.day} {day:%B %Y}, and"
    return Answer("What was mapped", f"{text} learned from {result.fitted_on or result.split.train:,} labelled pixels.")


def _percent(share: float) -> str:
    """Whole, unless that would hide the last errors."""
    return f"{np.floor(1000 * share) / 10:.1f}%" if 0.99 < share < 1 else f"{share:.0%}"


def _quality(result: Result) -> Answer:
    split, (low, high) = result.split, result.test.oa_interval
    how = HELD_OUT.get(split.protocol, "that were kept for the test")
    points = split.scattered and split.protocol == "nested"  # otherwise that is said of the training pixels alone
    text = (
        f"Probably between {_percent(low)} and {_percent(high)} (the 95% interval). That is of {split.test:,} labelled "
        f"{'points' if points else 'pixels'}, {how}; it is not a share of the whole map's area. "
        f"Copying the nearest label, with no spectra, gets {_percent(split.position_only_oa)}"
    )
    text += ", which this map does not beat." if split.position_only_oa >= result.test.oa else "."
    if (taught := result.distillation) and taught.kept and split.protocol == "nested":
        text += f" The map is by a faster copy of the scored models, which agrees with them on {taught.agreement:.0%}."
    if split.suggested:
        text += f" The {split.suggested:,} suggested points train the model and are not scored."
    change = [_change(result.change)] if result.change else []
    return Answer("How good the map is", text, f"{_percent(result.test.oa)} right", change)


def _change(change: Change) -> tuple[str, str]:
    low, high = (100 * end for end in change.interval)
    text = (
        f"{HELPED[change.verdict]}. On the {change.pixels:,} labelled pixels that both were scored on, the map before "
        f"had {_percent(change.before)} right and this one has {_percent(change.after)} (95% interval of the "
        f"difference: {low:+.0f} to {high:+.0f} points)."
    )
    others = f" The {' and '.join(change.also_changed)} changed too." * bool(change.also_changed)
    return "Since the labels changed", text + others


def _name(record: Record, id_: int) -> str:
    return next((name for each, name, _ in record.preview.classes if each == id_ and name), f"class {id_}")


def _mistaken(counts: np.ndarray, scores: Scores, place: int) -> int:
    """The other class that has the most in a row or a column of the confusion matrix."""
    return scores.classes[np.where(np.arange(len(counts)) == place, -1, counts).argmax()].id


def _faults(record: Record, result: Result, row: ClassScores, place: int) -> Iterator[str]:
    scores, confusion = result.test, np.array(result.test.confusion)
    if row.pixels and row.recall < WEAK:
        found = f"only {row.recall:.0%} of it was found" if row.recall else "it was never found"
        yield f"{found} (most often taken for {_name(record, _mistaken(confusion[place], scores, place))})"
    if row.pixels and row.precision < WEAK and confusion[:, place].any():
        other = _name(record, _mistaken(confusion[:, place], scores, place))
        yield f"{1 - row.precision:.0%} of what is mapped as it is something else (most often {other})"
    if row.pixels < FEW:
        yield f"only {row.pixels} of its pixels could be scored" if row.pixels else "it could not be scored"
    elif row.id in result.split.within_field:
        yield "it was scored on a field that it was also trained on"


def _doubts(record: Record, result: Result) -> Iterator[tuple[str, str]]:
    """The worst class first."""
    for place, row in sorted(enumerate(result.test.classes), key=lambda entry: (not entry[1].pixels, entry[1].f1)):
        if faults := list(_faults(record, result, row, place)):
            yield _name(record, row.id), "; ".join(faults) + "."
    for id_ in sorted(record.preview.titles.keys() - {row.id for row in result.test.classes}):
        yield _name(record, id_), "it could not be scored."


def _trust(doubts: list[tuple[str, str]]) -> Answer:
    text, points = "", doubts[:MOST_NAMED]
    if not doubts:
        text = f"None stands out. On the labels, at least {WEAK:.0%} of each class was found, and at least {WEAK:.0%} "
        text += "of what is mapped as each is right."
    elif others := [name for name, _ in doubts[MOST_NAMED:]]:
        points.append(("Also doubtful", f"{_some(others, 2 * MOST_NAMED)}."))
    return Answer("Which classes not to trust", text, points=points)


def _scene_words(sources: list[dict[str, Any]]) -> list[object]:
    """The arguments that have a command read the scene as the study did."""
    source = sources[0] if len(sources) == 1 else {}
    words: list[object] = [_file(source, "cube") or "CUBE"]
    if sources[0].get("lidar"):
        words += ["--lidar", _file(source, "lidar") or "LIDAR", *["--resample"] * bool(source.get("resample"))]
    for key in ("nodata", "axes"):
        if (value := source.get(key)) is not None:
            words += [f"--{key}", ",".join(value) if isinstance(value, list) else value]
    return words


def _next_steps(record: Record, result: Result, doubtful: bool) -> Answer:
    if not (model := result.model):
        return Answer("What to do next", "This result has no registered model. Run its spec again to register it.")
    scene = _scene_words(_sources(record, result))
    mapped, home = "maps" if record.preview.images else "map.tif", result.workspace
    home = home if Path(home) == Workspace().root else _typed(home)
    improve = (
        "To improve it, check the doubtful labels, label the suggested points, and run again:",
        [command(home, "audit", model), command(home, "suggest", model, *scene)],
    )
    measure = (
        "For areas and an accuracy that hold for the whole map, label a random sample of it:",
        [
            command(home, "predict", model, *scene, "-o", mapped),
            f"hsitune sample {mapped} -o reference.gpkg",
            f"hsitune area {mapped} reference.gpkg",
        ],
    )
    return Answer("What to do next", steps=[improve, measure] if doubtful else [measure, improve])
