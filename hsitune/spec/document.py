"""A spec as written: YAML with its line numbers, and `--set` applied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from hsitune.data.formats.text import decode
from hsitune.errors import UserError, suggestion
from hsitune.files import user_path
from hsitune.spec import arrays

MOST_BYTES = 256 * 1024
MOST_VALUES = 20_000  # with aliases expanded
MOST_DEPTH = 12
# Text copied from a web page or a word processor has no-break spaces, which YAML would take for letters.
_LAYOUT = re.compile(r"(?:^|(?<=[:,-]))[ \xa0]+", re.MULTILINE)

# Changing one of these keys with `--set` drops the file's keys that went with its old value.
DEPENDENTS = {"protocol": ("train", "test", "small_class"), "cube": ("scene",), "scene": ("cube", "labels", "lidar")}

Place = tuple[str | int, ...]


def bundled_specs() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    folders = package.parent / "search_spaces", package / "search_spaces"  # in a checkout, and once installed
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


@dataclass
class Document:
    tree: Any = None  # plain dicts, lists and scalars
    origin: str = "spec"
    folder: Path = field(default_factory=Path.cwd)  # relative paths start here
    lines: dict[Place, int] = field(default_factory=dict)
    overridden: list[Place] = field(default_factory=list)
    notes: tuple[str, ...] = ()
    arrays: dict[str, Any] = field(default_factory=dict)  # by the names that stand for them
    _values: int = 0

    def where(self, place: Place) -> str:
        dotted = ".".join(map(str, place))
        if self.is_overridden(place):
            return f"--set {dotted}"
        lines = [self.lines[place[:length]] for length in range(len(place) + 1) if place[:length] in self.lines]
        return ", ".join(filter(None, [self.origin, f"line {lines[-1]}" if lines else "", dotted]))

    def error(self, place: Place, message: str) -> UserError:
        return UserError(f"{self.where(place)}: {message}")

    def is_overridden(self, place: Place) -> bool:
        """Whether the place lies inside a value from `--set`, or exists only on the way to one."""
        added = bool(place) and place not in self.lines
        return any(place[: len(done)] == done or (added and done[: len(place)] == place) for done in self.overridden)

    def plain(self, node: Any, place: Place = ()) -> Any:
        """A copy of parsed YAML in built-in types, noting the line of each key."""
        self._values += 1
        if len(place) > MOST_DEPTH or self._values > MOST_VALUES:
            raise UserError(f"{self.origin} holds over {MOST_VALUES:,} values or {MOST_DEPTH} levels. Simplify it.")
        if arrays.is_array(node):
            return self._array(node, place)
        if isinstance(node, Mapping | list | tuple):
            marks = getattr(getattr(node, "lc", None), "data", None) or {}
            self.lines |= {(*place, key): mark[0] + 1 for key, mark in marks.items()}
        if isinstance(node, Mapping):
            return {key: self.plain(value, (*place, key)) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [self.plain(value, (*place, index)) for index, value in enumerate(node)]
        if isinstance(node, bool | ScalarBoolean):
            return bool(node)
        kind = next((kind for kind in (int, float) if isinstance(node, kind)), str)
        return None if node is None else kind(node)

    def _array(self, node: Any, place: Place) -> Any:
        key = next((part for part in reversed(place) if isinstance(part, str)), "")
        if key == "data":
            return self.plain({"cube": node}, place)
        if key not in arrays.KEYS:
            return self.plain(np.asarray(node).tolist(), place)
        name, self.arrays[name] = arrays.held(node, place)
        return name

    def override(self, assignment: str) -> None:
        """Apply `search.trials=8`. A number picks a list's item, and `null` removes a key."""
        dotted, equals, text = assignment.partition("=")
        if not equals or not dotted:
            raise UserError(f"--set takes KEY=VALUE, such as search.trials=8, and got {assignment!r}.")
        node = self.tree
        place: Place = ()
        *parents, last = dotted.strip().split(".")
        for part in parents:
            key = self._key(node, part, dotted)
            inner = node[key] if isinstance(node, list) else node.get(key)
            if not isinstance(inner, dict | list):
                node[key] = _spelt_out(inner)
            node, place = node[key], (*place, key)
        key = self._key(node, last, dotted)
        value = self.plain(_parse(text, f"--set {dotted}"), (*place, key))
        if isinstance(node, dict) and place[:1] in (("data",), ("split",)) and value not in (None, node.get(key)):
            unused = ("gap", "validation", "folds") if (key, value) == ("protocol", "nested") else ()
            for stale in (*DEPENDENTS.get(str(key), ()), *unused):
                if (*place, stale) not in self.overridden:
                    node.pop(stale, None)
        node[key] = value
        if node[key] is None:
            del node[key]
        self.overridden.append((*place, key))

    @staticmethod
    def _key(node: Any, part: str, dotted: str) -> Any:
        if isinstance(node, dict):
            return next((key for key in node if str(key).lower() == part.lower()), part)
        if not part.isdecimal() or int(part) >= len(node):
            raise UserError(
                f"--set {dotted}: {part} is inside a list. Put an item's number, 0 to {len(node) - 1}, first."
            )
        return int(part)


def _spelt_out(short: Any) -> dict[str, Any]:
    """The mapping that a short form stands for, so that a key can be set inside it."""
    if short == "auto":
        return {"auto": True}
    return {short: {}} if isinstance(short, str) else {}


def read_document(source: str | Path | Mapping[str, Any], overrides: Sequence[str] = ()) -> Document:
    """From a file, the name of a bundled spec, or a mapping."""
    if isinstance(source, Mapping):
        document, parsed = Document(), source
    else:
        path = _find(source)
        if path.stat().st_size > MOST_BYTES:
            raise UserError(f"{path} is over {MOST_BYTES // 1024} KB, too large for a spec. Name the YAML file.")
        text, notes = decode(path.read_bytes(), path.name, remedy="save it in UTF-8")
        text = _LAYOUT.sub(lambda space: " " * len(space[0]), text)
        document, parsed = Document(None, path.name, path.resolve().parent, notes=notes), _parse(text, path.name)
    document.tree = document.plain(parsed)
    if not isinstance(document.tree, dict):
        raise document.error((), "a spec is a mapping with name, data and space. `hsitune init` writes one.")
    for assignment in overrides:
        document.override(assignment)
    return document


def _find(source: str | Path) -> Path:
    if user_path(source).is_file():
        return user_path(source)
    bundled = bundled_specs()
    if (name := str(source).removesuffix(".yaml")) in bundled:
        return bundled[name]
    raise UserError(f"{source} is neither a file nor a bundled spec. {suggestion(Path(source).stem, bundled)}")


def _parse(text: str, origin: str) -> Any:
    try:
        return YAML().load("\n".join(line.rstrip(" \t") for line in text.split("\n")))
    except MarkedYAMLError as error:
        where = f"{origin}, line {error.problem_mark.line + 1}" if error.problem_mark else origin
        if isinstance(error, DuplicateKeyError):
            key = error.problem.split(" with value")[0].removeprefix("found ")
            raise UserError(f"{where}: {key}: it is given twice. Keep one.") from None
        raise UserError(
            f"{where}: not valid YAML: {error.problem}. Check quotes and brackets; indent with spaces."
        ) from None
    except RecursionError:
        raise UserError(f"{origin} is nested over {MOST_DEPTH} levels deep. Simplify it.") from None
    except TypeError:
        raise UserError(f"{origin} has brackets or braces where a key should be. Check that they pair up.") from None
    except (YAMLError, ValueError) as error:
        raise UserError(f"{origin} is not YAML text: {str(error).splitlines()[0]}.") from None
