"""The suite's results as Markdown."""

import csv
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

Results = dict[str, dict[str, dict[str, Any]]]  # by contender, then by task
RIVALS = ("forest", "svm")
OUTSIDE = (*RIVALS, "autogluon")  # in a suite's rivals.tsv


def print_row(*cells: object) -> None:
    print("| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |")


def _best_rivals(results: Results, suite: Path) -> dict[str, float]:
    scores = [(task, row["oa"]) for name in RIVALS for task, row in results.get(name, {}).items()]
    if (listed := suite / "rivals.tsv").exists():
        rows = csv.DictReader(listed.read_text().splitlines(), delimiter="\t")
        scores += [(row["task"], float(row["oa"])) for row in rows if row["rival"] in OUTSIDE]
    return dict(sorted(scores))  # a task's best comes last


def print_scores(results: Results, suite: Path, tasks: list[str]) -> None:
    """OA / F1 of each contender that has run all the tasks."""
    names, best = [name for name, own in results.items() if own.keys() >= set(tasks)], _best_rivals(results, suite)
    print_row("Task", *names)
    for task in tasks:
        print_row(task, *("{oa:.1f} / {f1:.1f}".format(**results[name][task]) for name in names))
    for title, key in (("Mean OA", "oa"), ("Mean F1", "f1"), ("Trials", "trials"), ("Seconds to a model", "seconds")):
        print_row(title, *(mean(results[name][task].get(key, 0.0) for task in tasks) or "" for name in names))
    ratios = (
        [max(0.5, 100 - results[name][task]["oa"]) / max(0.5, 100 - best[task]) for task in tasks] for name in names
    )
    print_row("Errors against the best rival", *map(geometric_mean, ratios))


def print_honesty(rows: dict[str, dict[str, Any]]) -> None:
    """Whether the reported interval holds the map's OA, and how well its confidence is calibrated."""
    print_row("Task", "Reported", "Interval", "The map's OA", "Calibration error")
    for task, row in sorted(rows.items()):
        print_row(task, row["reported"], "{:.1f} to {:.1f}".format(*row["interval"]), row["oa"], f"{row['ece']:.3f}")
    held = sum(row["interval"][0] <= row["oa"] <= row["interval"][1] for row in rows.values())
    width, error = (
        mean(row["interval"][1] - row["interval"][0] for row in rows.values()),
        mean(row["ece"] for row in rows.values()),
    )
    print(
        f"{held} of {len(rows)} intervals hold the OA, at a mean width of {width:.1f}. Calibration error {error:.3f}."
    )
