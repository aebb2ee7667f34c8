"""What `hsitune list` shows of a workspace."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from hsitune.report.tables import Cell, Measure, Table
from hsitune.study.stored import read_result
from hsitune.study.trials import Trial
from hsitune.training.metrics import SCORES


def describe_study(folder: Path, trials: list[Trial], model: str | None) -> dict[str, Any]:
    """The scores are those of the last time that it finished, if it ever did."""
    result, states = read_result(folder), Counter(trial.state for trial in trials)
    worked = datetime.fromtimestamp((folder / "study.journal").stat().st_mtime).astimezone()
    return {
        "name": folder.parent.name,
        "study": folder.name,
        "finished": (folder / "finished").exists(),
        "last_trial": worked.isoformat(timespec="seconds"),
        "trials": {state: states[state] for state in ("complete", "pruned", "failed")},
        "validation": {name: result.best.validation[name] for name in SCORES} if result else {},
        "test": {name: getattr(result.test, name) for name in SCORES} if result else {},
        "model": model,
    }


def _scores(row: dict[str, Any]) -> list[Cell]:
    return [Measure(100 * row[part]["oa"], None, 2) if "oa" in row[part] else "-" for part in ("validation", "test")]


def listing_tables(studies: list[dict[str, Any]], versions: list[dict[str, Any]]) -> list[Table]:
    scores = ["validation OA (%)", "test OA (%)"]
    study_rows: list[list[Cell]] = [
        [
            *(row["name"], row["study"], row["last_trial"][:16].replace("T", " ")),
            *("finished" if row["finished"] else "unfinished", sum(row["trials"].values()), *_scores(row)),
        ]
        for row in studies
    ]
    version_rows: list[list[Cell]] = [
        [
            *(row["name"], row["version"], ", ".join(row["aliases"]), row["study"], *_scores(row)),
            row["setting"]
            + ", refitted on every label after the test" * (row["final_fit"] == "all")
            + " (its files are gone)" * (not row["has_files"]),
        ]
        for row in versions
    ]
    tables = [
        Table("Studies", ["name", "study", "last trial", "state", "trials", *scores], study_rows),
        Table("Versions", ["name", "version", "aliases", "study", *scores, "setting"], version_rows),
    ]
    return [table for table in tables if table.rows]
