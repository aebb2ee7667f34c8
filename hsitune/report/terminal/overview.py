"""What `hsitune check` shows of a plan."""

from typing import Any

import numpy as np
import psutil
import torch
from joblib import cpu_count
from rich import box
from rich.console import Console
from rich.table import Table

from hsitune.data.labels import class_sizes
from hsitune.data.splits.proximity import context_figures
from hsitune.data.windows import pixel_bytes
from hsitune.spec.affordable import widest_window
from hsitune.spec.plan import Plan

MOST_IN_FULL = 6  # methods of a stage whose ranges are printed


def overview(plan: Plan) -> dict[str, Any]:
    split, sensor, search = plan.splits[0], plan.survey.sensor, plan.spec.search
    window = min(plan.space.widest, widest_window(plan.space))
    sets = {"train": split.train, "validation": split.validation, "test": split.test}
    classes = [
        {"id": id_, "name": plan.labels.names.get(id_, ""), "labelled": pixels}
        | {name: int(np.count_nonzero(part.labels == id_)) for name, part in sets.items()}
        | {"within_field": id_ in split.within_field}
        for id_, pixels in class_sizes(plan.labels.ids).items()
    ]
    space = [
        {
            stage: {option.method.name: {key: str(area) for key, area in option.domains.items()} for option in options}
            for stage, options in block.options.items()
        }
        for block in plan.space.blocks
    ]
    machine = {"cpu": cpu_count(), "gpu": torch.cuda.device_count(), "memory_bytes": psutil.virtual_memory().total}
    asked = search.resources.model_dump()
    short = [
        f"A trial asks for {amount:g} {kind.upper()}, and this machine has {machine[kind]}: it needs a cluster."
        for kind, amount in asked.items()
        if amount and amount > machine[kind]
    ]
    return {
        "name": plan.spec.name,
        "scene": dict(zip(("rows", "columns", "bands"), plan.scene.cube.shape, strict=True))
        | {"bands_used": len(sensor.kept), "lidar": sensor.lidar, "pixels": plan.scene.pixels}
        | {"images": [part.name for part in plan.scene.images]},
        "classes": classes,
        "split": {"protocol": plan.spec.split.protocol, "hash": plan.split_hash(0), "folds": len(split.folds)}
        | {name: len(part) for name, part in sets.items()}
        | {"suggested": int(plan.past.suggested.sum()), "seen": int(plan.past.seen.sum())}
        | {"window": window, **context_figures(split, window)},
        "space": space,
        "search": {
            "trials": search.trials,
            "seconds": search.seconds,
            "objective": search.objective,
            "sampler": search.sampler,
            "groups": len(plan.groups),
        },
        "resources": {
            "machine": machine,
            "trial": asked,
            "image_bytes": plan.space.shape.pixels * pixel_bytes(sensor),
        },
        "notes": [*plan.notes, *short],
    }


def print_overview(found: dict[str, Any], console: Console) -> None:
    counts = {"labelled": "labelled", "train": "training", "validation": "of them validation", "test": "test"}
    if found["split"]["protocol"] == "nested":
        counts = {"labelled": "labelled", "train": "training", "test": "scored"}
    table = Table("class", "name", box=box.SIMPLE_HEAD)
    for heading in counts.values():
        table.add_column(heading, justify="right")
    for row in found["classes"]:
        name = row["name"] + " (within-field)" * row["within_field"]
        table.add_row(str(row["id"]), name.strip(), *(f"{row[count]:,}" for count in counts))
    console.print(table)
    for heading, text in _lines(found):
        console.print(f"{heading:<11}{text}", soft_wrap=True)


def _lines(found: dict[str, Any]) -> list[tuple[str, str]]:
    scene, split, search, resources = (found[key] for key in ("scene", "split", "search", "resources"))
    folds = f" in {split['folds']} folds" * (split["folds"] > 1)
    size = f"{len(scene['images']):,} images, {{pixels:,}}" if scene["images"] else "{rows:,} × {columns:,}"
    lines = {
        "Scene": (size + " pixels, {bands_used} of {bands} bands").format(**scene)
        + f", {scene['lidar']} LiDAR channel(s)" * bool(scene["lidar"]),
        "Split": "{protocol}: {train:,} training pixels, {validation:,} of them for validation{0}, "
        "and {test:,} test pixels".format(folds, **split),
        "Context": "{overlap:.1%} of test windows overlap a training window at the widest ({window} pixels). "
        "Position alone scores {position_only_oa:.1%}.".format(**split),
    }
    if split["protocol"] == "nested":
        lines["Split"] = "nested: {train:,} training pixels, and {test:,} of them scored{0}".format(folds, **split)
    space = []
    for block in found["space"]:
        for stage, methods in block.items():
            brief = len(methods) > MOST_IN_FULL
            searched = (
                name if brief or not areas else f"{name}({'; '.join(f'{key} {area}' for key, area in areas.items())})"
                for name, areas in methods.items()
            )
            space.append(("Space" * (stage == "reduce"), f"{stage}: {', '.join(searched)}"))
    limits = [f"{search[unit]:,g} {unit}" for unit in ("trials", "seconds") if search[unit]]
    groups = f", for {search['groups']} groups" * (search["groups"] > 1)
    machine = resources["machine"]
    asked = ", ".join(f"{amount:g} {kind.upper()}" for kind, amount in resources["trial"].items() if amount is not None)
    return [
        *lines.items(),
        *space,
        ("Search", f"{search['sampler']} on {' and '.join(search['objective'])}, up to {' or '.join(limits)}{groups}"),
        (
            "Resources",
            f"{machine['cpu']} CPU, {machine['gpu']} GPU and {machine['memory_bytes'] / 1e9:.0f} GB here. A trial "
            f"takes {asked or 'what suits the hardware'}, and an image of {resources['image_bytes'] / 1e6:,.1f} MB.",
        ),
        *(("Note", note) for note in found["notes"]),
        *_sets_lines(found.get("sets")),
    ]


def _sets_lines(sets: dict[str, Any] | None) -> list[tuple[str, str]]:
    if not sets:
        return []
    first, *others = sets["files"]
    meanings = ", ".join(f"{value} is {meaning}" for value, meaning in sets["values"].items())
    return [("Wrote", first + f" and {len(others):,} more" * bool(others) + f": {meanings}, and 0 is not used.")]
