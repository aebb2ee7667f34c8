"""What MLflow shows about a study and a model version, beside their numbers."""

import json
import platform
import re
import textwrap
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from mlflow.entities import Dataset, DatasetInput, InputTag

from hsitune.data.splits.split import digest
from hsitune.study.preview import Preview
from hsitune.tracking.pyfunc import REQUIREMENTS
from hsitune.version import VERSION

LONGEST = 5000  # characters in a description
_SEAL = re.compile(r"\n\n<!-- hsitune (\d+) (\w+) -->")  # after hsitune's own text: its length and digest


def verbatim(text: str) -> str:
    """A description is Markdown, where an indented block is shown as it is."""
    return textwrap.indent("\n".join(text.splitlines()), "    ")


def describe_lines(lines: Iterable[tuple[str, str]]) -> str:
    wrapped = (textwrap.fill(f"{heading:<11}{text}", 100, subsequent_indent=" " * 11) for heading, text in lines)
    return verbatim("\n".join(wrapped)[:3000])


def rewritten(description: str, text: str) -> str:
    """With `text` in place of what hsitune last wrote. Whatever a person has typed, even within that, stays."""
    theirs = description
    if seal := _SEAL.search(description):
        before, length = description[: seal.start()], int(seal[1])
        theirs = (before[:-length] if digest(before[-length:]) == seal[2] else before) + description[seal.end() :]
    whole = "\n\n".join(filter(None, [theirs.strip("\n"), text, f"<!-- hsitune {len(text)} {digest(text)} -->"]))
    return whole if len(whole) <= LONGEST else description


def provenance(preview: Preview | None) -> dict[str, str]:
    """Tags for what it takes to reproduce a model."""
    tags = {"version.hsitune": VERSION, "version.python": platform.python_version()}
    tags |= {f"version.{name}": version(name) for name in (*REQUIREMENTS, "optuna", "ray")}
    if preview:
        tags |= {f"seed.{part}": str(preview.spec[part]["seed"]) for part in ("search", "split")}
        tags |= {"data.digest": preview.digest, "split.hash": preview.split["hash"]}
    return tags


def dataset(preview: Preview) -> DatasetInput:
    sources = [data.get("scene") or data["cube"] for data in preview.spec["data"]]
    profile = dict(zip(("rows", "columns", "bands"), preview.shape, strict=True)) | {"classes": len(preview.classes)}
    name, source = ", ".join(Path(source).name for source in sources), json.dumps({"uri": ", ".join(sources)})
    found = Dataset(name[:500], preview.digest, "local", source, profile=json.dumps(profile))
    return DatasetInput(found, [InputTag("mlflow.data.context", "search")])
