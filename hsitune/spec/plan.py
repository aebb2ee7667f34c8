"""Everything that a search will do, settled and checked before anything starts or is written."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data.image import Pixels
from hsitune.data.labels import Labels
from hsitune.data.scene import Scene
from hsitune.data.splits.split import Split, digest
from hsitune.data.survey import Survey
from hsitune.data.training_set import TrainingSet, training_sets
from hsitune.data.windows import image_pixels
from hsitune.errors import UserError
from hsitune.methods.base import Shape
from hsitune.methods.plugins import load_plugin_files, plugin_sources
from hsitune.pipeline.pipeline import Params
from hsitune.spec.affordable import affordable, every_label, slow_maps
from hsitune.spec.auto_space import read_portfolio
from hsitune.spec.document import Document, read_document
from hsitune.spec.feasibility import feasible
from hsitune.spec.groups import divide
from hsitune.spec.load import validate
from hsitune.spec.past import Past, Recall, no_history
from hsitune.spec.schema import Spec
from hsitune.spec.space import Space
from hsitune.spec.space_parser import is_auto, parse_space
from hsitune.spec.splitting import load_splits
from hsitune.spec.starts import nearest_settings

WIDEST = 129  # the window limit under any split


@dataclass(frozen=True)
class Group:
    """Trials that compete with each other: one row of a comparison, on one split."""

    label: dict[str, Any]
    space: Space
    split: int  # in `Plan.splits`; 0 is the spec's own seed with the most labels, whose winner is registered
    repeat: int


@dataclass(frozen=True, eq=False)
class Plan:
    spec: Spec
    scene: Scene
    survey: Survey
    splits: list[Split]
    space: Space
    groups: list[Group]
    plugins: list[str]  # their text
    notes: list[str]
    portfolio: list[Params]  # the settings that `auto` starts from
    past: Past
    sides: np.ndarray  # that a later study of more labels keeps to
    folder: Path  # where the spec's file names start from

    @property
    def labels(self) -> Labels:
        """Those in use: on valid pixels, and with masks the masks' own."""
        assert self.scene.labels is not None
        return self.scene.labels

    @property
    def auto(self) -> bool:
        return is_auto(self.spec.space)

    @property
    def objective(self) -> str:
        """The score that ranks trials."""
        return self.spec.search.objective[0]

    @property
    def ensemble(self) -> int | str:
        return self.spec.search.ensemble or ("auto" if self.auto else 1)

    def training_sets(self, splits: list[Split]) -> list[TrainingSet]:
        sets = training_sets(self.scene, self.survey.sensor, self.survey.digest, splits, self.space.widest // 2)
        repeats = {self.splits[group.split]: group.repeat for group in self.groups}
        return [replace(data, repeat=repeats.get(split, 0)) for data, split in zip(sets, splits, strict=True)]

    def every_label(self) -> TrainingSet:
        return self.training_sets([every_label(self.spec, self.scene, self.survey.sensor, self.space.widest)])[0]

    def split_hash(self, index: int) -> str:
        split = self.splits[index]
        return digest(split.train, *(part for fold in split.folds for part in fold), split.test)

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """A change in any of these starts a new study. The budget is not among them."""
        search = self.spec.search
        blocks = [
            [block.name, [(option.method.name, sorted(option.domains.items())) for option in options]]
            for block in self.space.blocks
            for options in block.options.values()
        ]
        space = repr(blocks) if not self.auto else json.dumps(self.portfolio) if search.portfolio else "auto"
        return {
            "data": self.survey.digest,
            "split": digest(*map(self.split_hash, range(len(self.splits))), str(self.space.widest)),
            "space": digest(space, *self.plugins, *map(json.dumps, self.past.starts)),
            "search settings": digest(json.dumps([search.objective, search.sampler, search.seed, search.compare])),
        }

    @property
    def digests(self) -> dict[str, str]:
        """By the keys of a spec's `digests`."""
        labels = digest(Pixels.of(self.labels.ids))
        return {"data": self.survey.digest, "labels": labels, "split": self.fingerprints["split"]}

    @property
    def identity(self) -> str:
        return digest(*self.fingerprints.values())[:12]


def make_plan(
    source: str | Path | Mapping[str, Any], overrides: Sequence[str] = (), recall: Recall = no_history
) -> Plan:
    """`recall` tells what a workspace remembers of the labels."""
    document = read_document(source, overrides)
    spec = validate(document)
    load_plugin_files(spec.plugins)
    blocks = parse_space(document)
    plugins = plugin_sources(option.method for block in blocks for own in block.options.values() for option in own)
    if spec.search.portfolio and not is_auto(spec.space):
        raise document.error(("search", "portfolio"), "only `space: auto` has starting settings. Remove this key.")
    portfolio = read_portfolio(spec.search.portfolio) if is_auto(spec.space) else []

    scene, survey, repeats, notes, past, sides = load_splits(spec, recall)
    widest, remedy = WIDEST, "Use a smaller patch or filter."
    if spec.split.protocol == "spatial":
        widest = spec.split.gap + 1
        remedy = f"Under split.gap {spec.split.gap} the sets would share pixels: raise the gap, or narrow the window."
    elif repeats[0].widest:
        widest = repeats[0].widest
        remedy = "Many labels are of classes with one field, where a wider window learns position. Label more fields."
    repeats, widest, said = affordable(spec, scene, survey.sensor, blocks, repeats, widest)

    shares = sorted(set(spec.search.label_shares), reverse=True)
    splits = [split.thinned(share, spec.split.seed) for split in repeats for share in shares]
    fewest = min(len(fit) for split in splits for fit, _ in split.folds)
    classes = min(len(np.unique(split.train.labels)) for split in splits)
    pixels = image_pixels(scene, survey.sensor, splits, widest // 2)
    shape = Shape(len(survey.sensor.kept), classes, survey.sensor.lidar, fewest, pixels)

    space, changes = feasible(Space(blocks, shape, widest), remedy)
    if spec.search.sampler == "grid":
        for option, key, domain in space.domains():
            if not domain.values:
                where = option.where or "space"
                raise UserError(f"{where}: the grid sampler cannot list every {key}. Give it a list, or a step.")

    if past.starts and not any(nearest_settings(space, past.starts)):
        models = " or ".join(dict.fromkeys(params["model"] for params in past.starts))
        cause = f"none of that study's best settings, which use {models}, fits this space and split."
        raise document.error(("search", "start_from"), f"{cause} Add such a model, or remove this key.")

    rows = []
    for label, part in divide(space, spec.search.compare):
        rng = random.Random(0)
        if spec.search.compare and all((last := part.draw(rng)).problem for _ in range(200)):
            changes.append(f"Left {label} out of the comparison: {last.problem}.")
        else:
            rows.append((label, part))
    groups = [
        Group(label | ({"label_share": share} if shares != [1] else {}), part, repeat * len(shares) + place, repeat)
        for repeat in range(len(repeats))
        for place, share in enumerate(shares)
        for label, part in rows
    ]
    notes = [*document.notes, *notes, *said, *changes, *slow_maps(spec, scene, space.blocks)]
    plan = Plan(spec, scene, survey, splits, space, groups, plugins, notes, portfolio, past, sides, document.folder)
    _check_digests(plan, document)
    return plan


def _check_digests(plan: Plan, document: Document) -> None:
    """Another split may be what the user asked for with `--set`, so it gets only a note."""
    for key, expected in plan.spec.digests.model_dump(exclude_none=True).items():
        if (found := plan.digests[key]) != expected and key == "split":
            plan.notes.append("The split is not the one in digests.split, so the scores will differ from that study's.")
        elif found != expected:
            raise document.error(
                ("digests", key),
                f"these are not the {key} that the spec was logged with: their digest is {found}, not {expected}. "
                "Use the same files, or remove `digests` to run on these.",
            )
