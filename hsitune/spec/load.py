"""From a document to a validated spec."""

from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from hsitune.data.catalogue.loading import fixed_splits, is_fixed_split
from hsitune.data.collection.members import layers_in, path_of
from hsitune.errors import UserError, suggestion
from hsitune.files import user_path
from hsitune.spec.arrays import is_in_memory
from hsitune.spec.document import Document, Place
from hsitune.spec.schema import Spec


def validate(document: Document) -> Spec:
    """File names in the result are absolute."""
    tree = {key: value for key, value in document.tree.items() if value is not None}
    try:
        spec = Spec.model_validate(tree)
    except ValidationError as invalid:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        raise _explain(document, min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")) from None

    def absolute(name: str | Path, *place: str | int) -> str:
        if is_in_memory(name):
            if name not in document.arrays:
                raise UserError("its data were arrays, which a workspace does not keep.")
            return str(name)
        folder = Path.cwd() if document.is_overridden(_written(document, place)) else document.folder
        return str(folder / user_path(name))

    def files(names: str | list[str], key: str) -> Any:
        """Under held_out, a name that is no file's may be a scene's."""
        if isinstance(names, list):
            return [files(name, key) for name in names]
        path = absolute(names, "split", key)
        return path if split.protocol == "masks" or path_of(path).exists() or layers_in(path) else names

    for section in (*spec.data, split := spec.split):
        section.hold(document.arrays)
    for index, data in enumerate(spec.data):
        for key in ("cube", "labels", "lidar"):
            if isinstance(name := getattr(data, key), list):
                setattr(data, key, [absolute(each, "data", index, key) for each in name])
            elif name:
                setattr(data, key, absolute(name, "data", index, key))
    if isinstance(split.train, str | list) and not (
        split.test is None and is_fixed_split(spec.data[0].scene, str(split.train))
    ):
        if split.test is None:
            fixed = fixed_splits(spec.data[0].scene or "")
            choices = f", or name a fixed split ({', '.join(fixed)})" if fixed else ""
            raise document.error(("split",), f"with protocol masks, give a test file as well as train{choices}.")
        split.train = files(split.train, "train")
    if split.test:
        split.test = files(split.test, "test")
    if spec.search.portfolio:
        spec.search.portfolio = absolute(spec.search.portfolio, "search", "portfolio")
    spec.plugins = [Path(absolute(name, "plugins", index)) for index, name in enumerate(spec.plugins)]
    return spec


def _written(document: Document, location: tuple[Any, ...]) -> Place:
    """The place in the document, without the list index and union tags that validation adds."""
    node, place = document.tree, []
    for part in location:
        if (isinstance(node, dict) and part in node) or (isinstance(node, list) and part in range(len(node))):
            node = node[part]
            place.append(part)
    return tuple(place)


def _explain(document: Document, error: Any) -> UserError:
    place, key = _written(document, error["loc"]), error["loc"][-1] if error["loc"] else ""
    if error["type"] == "extra_forbidden":
        return document.error(place, f"unknown key. {suggestion(key, _keys(error['loc'][:-1]))}")
    if error["type"] == "missing":
        return document.error(place, f"the key {key} is missing. Add it.")
    if error["type"] == "value_error":
        return document.error(place, str(error["ctx"]["error"]))
    if error["type"] == "model_type":
        return document.error(place, f"expected keys ({', '.join(_keys(error['loc']))}), not {error['input']!r}.")
    return document.error(place, f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}.")


def _keys(location: tuple[str | int, ...]) -> list[str]:
    section: type[BaseModel] = Spec
    for part in location:
        if isinstance(part, str):
            annotation: Any = section.model_fields[part].annotation
            section = (get_args(annotation) or [annotation])[0]
    return list(section.model_fields)
