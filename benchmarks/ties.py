"""How often a table tells apart rows that differ only by seed, and how often it finds a true gap of 3 points.

Every row is a real model on a scene's principal components, split as a spec would split it. A row's true OA is its
mean over all seeds and splits.

    python -m benchmarks.ties ../shared/suite
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA

from hsitune.data.image import Image
from hsitune.data.splits.split import Split, field_numbers
from hsitune.errors import UserError
from hsitune.methods import registry
from hsitune.report.tables import Table
from hsitune.spec.plan import make_plan
from hsitune.study.standings import standings
from hsitune.training.context import Context
from hsitune.training.paired import LEVEL, Tally, lead_on, worth

PROTOCOLS = {"nested": {}, "spatial": {"gap": 4}, "fraction": {"train": 0.1}}
MODELS = {"random_forest": {"trees": 8}, "pixel_mlp": {"width": 32, "updates": 80}}
COMPONENTS = (20, 10, 6, 4)
SEEDS, REPEATS = 4, 5
MOST_PIXELS = 800  # in a fit; the seed picks them too
GAP = (0.025, 0.035)

Correct = list[np.ndarray]  # for each repeat, whether each test pixel is right


def correct(model: str, image: Image, split: Split, seed: int) -> np.ndarray:
    parts = [(split.train[fit], split.train[held]) for fit, held in split.folds]
    found = []
    for train, test in parts if split.nested else [(split.train, split.test)]:
        classes, method = (
            np.unique(train.labels),
            registry.find("model", model)(**MODELS[model], most_pixels=MOST_PIXELS),
        )
        list(method.fit(image, train.indexed(classes), len(classes), Context(seed)))
        found.append(classes[method.predict(image, test.rows, test.columns).argmax(1)] == test.labels)
    return np.concatenate(found)


def differ(rows: list[Correct], fields: list[np.ndarray], repeats: range) -> list[bool]:
    """Whether each row is marked worse than the best."""
    tallies = [{k: Tally.of(row[k], fields[k]) for k in repeats} for row in rows]
    return [row.mark == "worse" for row in standings([{"row": k} for k in range(len(rows))], tallies)]


def outcomes(rows: list[list[Correct]], fields: list[np.ndarray]) -> Iterator[tuple[str, int, bool]]:
    """What was asked, with how many repeats, and whether a difference was found. `rows` has each one's seeds."""
    truth = [np.mean([right.mean() for seed in seeds for right in seed]) for seeds in rows]
    for repeats in (*(range(k, k + 1) for k in range(REPEATS)), range(3), range(REPEATS)):
        for seeds in rows:
            yield f"false alarms, {SEEDS} rows", len(repeats), any(differ(seeds, fields, repeats))
            for pair in combinations(seeds, 2):
                yield "false alarms, 2 rows", len(repeats), any(differ(list(pair), fields, repeats))
                if len(repeats) == 1:
                    ours, theirs = (row[repeats[0]] for row in pair)
                    yield "false alarms, by pixels", 1, lead_on(ours, theirs, np.arange(len(ours))).p < LEVEL
        for better, worse in product(range(len(rows)), repeat=2):
            if GAP[0] <= truth[better] - truth[worse] <= GAP[1]:
                for seed in range(SEEDS):
                    yield "power", len(repeats), differ([rows[better][seed], rows[worse][seed - 1]], fields, repeats)[1]


def scene_outcomes(file: Path) -> Iterator[tuple[str, float, list[tuple[str, int, bool]]]]:
    """For each protocol: how many fields the test pixels are worth, and the outcomes."""
    with np.load(file) as stored:
        cube, valid, labels = stored["cube"].astype(np.float32), stored["valid"], stored["labels"].astype(np.int32)
    features = np.zeros((*valid.shape, max(COMPONENTS)), np.float32)
    features[valid] = PCA(max(COMPONENTS), whiten=True, random_state=0).fit_transform(cube[valid])
    images = [Image.of(features[..., :count].copy()) for count in COMPONENTS]
    for protocol, keys in PROTOCOLS.items():
        spec = {"name": "ties", "data": {"cube": features, "labels": labels * valid}, "space": {"model": "knn"}}
        try:
            plan = make_plan(spec | {"split": {"protocol": protocol} | keys, "search": {"repeats": REPEATS}})
        except UserError as error:
            print(f"{file.stem}, {protocol}: {error}")
            continue
        fields = [field_numbers(plan.labels, split.test) for split in plan.splits]
        rows = [
            [
                [correct(model, image, split, seed * REPEATS + k) for k, split in enumerate(plan.splits)]
                for seed in range(SEEDS)
            ]
            for model, image in product(MODELS, images)
        ]
        yield protocol, worth(np.bincount(fields[0])), list(outcomes(rows, fields))


def show(title: str, found: dict[str, dict[tuple[str, int], list[bool]]]) -> None:
    columns = sorted({key for own in found.values() for key in own})
    rows = [
        [name, *(f"{np.mean(own[key]):.1%} of {len(own[key]):,}" if key in own else "-" for key in columns)]
        for name, own in found.items()
    ]
    print(Table(title, ["", *(f"{asked}: {repeats} repeat(s)" for asked, repeats in columns)], rows).markdown())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="a folder of NAME.npz, each with cube, valid and labels")
    by_protocol, by_scene = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    for file in sorted(parser.parse_args().suite.glob("*.npz")):
        for protocol, fields, found in scene_outcomes(file):
            print(f"{file.stem}, {protocol}: worth {fields:.0f} fields, {time.process_time():.0f} CPU s", flush=True)
            for asked, repeats, outcome in found if fields >= 2 else ():  # untested rows would flatter the false alarms
                for own in (by_protocol["all"], by_protocol[protocol], by_scene[file.stem]):
                    own[asked, repeats].append(outcome)
    show("By protocol", by_protocol)
    show("By scene", by_scene)


if __name__ == "__main__":
    main()
