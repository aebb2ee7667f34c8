"""The spec that `hsitune init` writes."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hsitune.data.classes import class_ids
from hsitune.data.label_files.reading import find_class_field
from hsitune.spec.document import read_document
from hsitune.spec.load import validate
from hsitune.spec.splitting import load_splits

TEMPLATE = """\
name: {name}  # of the MLflow experiment and the registered model

data:  # files are relative to this one
{data}
  # drop_bands: [0, 103-107]  # counted from 0
  # classes: {{{first}: water}}  # names by class id

# Every label trains the model, and is scored while its field is held out. For a separate test set instead:
# split: {{test: ...}}  # scenes by name, a mask or polygons; or, chosen for you:
# split: {{protocol: spatial, train: 0.6, gap: 10}}

space: auto  # every method that suits the data; `hsitune methods` lists them

search:
  time: 5m  # raise it and run again to go on
"""


def starter_spec(
    folder: Path, name: str | None, files: Mapping[str, str | None], options: Mapping[str, Any]
) -> tuple[str, list[str]]:
    """The text of a spec to keep in `folder`, and notes on the data."""
    given = {key: value for key, value in {**files, **options}.items() if value is not None}
    if "class_field" not in given and (field := find_class_field(given["labels"], given.get("encoding"))):
        given["class_field"] = field  # so that the spec still runs if the file gains another field
    name = name or re.sub(r"[\W_]+", "-", _stem(given["cube"]))[:60].strip("-") or "scene"
    document = read_document({"name": name, "data": given, "space": "auto"})
    document.origin = ""
    spec = validate(document)
    scene, _, _, notes, *_ = load_splits(spec)
    given |= {key: _relative(getattr(spec.data[0], key), folder) for key in files if key in given}
    assert scene.labels is not None
    first = class_ids(scene.labels)[0]
    data = "\n".join(f"  {key}: {_scalar(value)}" for key, value in given.items())
    return TEMPLATE.format(name=_scalar(name), data=data, first=first), notes


def _stem(cube: str) -> str:
    """Of the file or the folder; for a pattern, of its folder."""
    return Path(os.path.abspath(re.sub(r"[^/]*[*?].*", "", cube))).stem  # noqa: PTH100


def _relative(file: str, folder: Path) -> str:
    path = Path(file)
    if ".." in path.parts:  # which may lead out of a link, so it cannot simply be cancelled
        path = path.parent.resolve() / path.name
    relative = os.path.relpath(path, folder.resolve())
    return f"./{relative}" if relative.startswith("~") else relative


def _scalar(value: Any) -> str:
    """JSON is YAML, and quotes any name safely."""
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
