"""A study's spec as it is logged: with its defaults, no absolute path, and the digests of its data."""

import json
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any

from hsitune.methods.plugins import read_plugin
from hsitune.spec.plan import Plan
from hsitune.spec.schema import HELD_OUT_KEYS

TAKEN = ("result.json", "comparison.json")  # by what else is logged


def portable_spec(plan: Plan) -> tuple[dict[str, Any], dict[str, str]]:
    """The spec, and by name the text of the plug-ins and the portfolio that go beside it."""
    spec, own = plan.spec.model_dump(mode="json", exclude_none=True), plan.spec
    # A key that is absent from `data` means "as the file says", which no default can stand for.
    spec["data"] = [data.model_dump(mode="json", exclude_unset=True) for data in own.data]
    if own.split.protocol in ("nested", "held_out"):
        spec["split"] = {key: value for key, value in spec["split"].items() if key not in HELD_OUT_KEYS}
    portfolio = {own.search.portfolio: json.dumps(plan.portfolio, indent=1)} if own.search.portfolio else {}
    texts = {str(path): read_plugin(path) for path in own.plugins} | portfolio
    names, beside = relative_names([*own.files, *texts], plan.folder), {}
    for number, (path, text) in enumerate(texts.items(), 1):
        if ".." in (name := PurePosixPath(names[path])).parts or names[path] in TAKEN:
            names[path] = f"inputs/{number}-{name.name}"
        beside[names[path]] = text
    for data in spec["data"]:
        _rename(data, ("cube", "labels", "lidar"), names)
    _rename(spec["split"], ("train", "test"), names)
    _rename(spec["search"], ("portfolio",), names)
    _rename(spec, ("plugins",), names)
    # Those that were imported, or came through an entry point.
    for number, text in enumerate((text for text in plan.plugins if text not in texts.values()), 1):
        beside[f"inputs/installed-{number}.py"] = text
        spec["plugins"].append(f"inputs/installed-{number}.py")
    return spec | {"digests": plan.digests}, beside


def portable_notes(notes: list[str], plan: Plan) -> list[str]:
    """Without the folders that lead to the data. A note may name a file that a folder or a pattern stands for."""
    names = relative_names(plan.spec.files, plan.folder)
    names = {name.removesuffix(str(Path(short))): "" for name, short in names.items()} | names
    known = [re.escape(name) for name in sorted(names, key=len, reverse=True) if Path(name).name]
    return [re.sub("|".join(known), lambda found: names[found[0]], note) for note in notes] if known else notes


def _rename(section: dict[str, Any], keys: Collection[str], names: dict[str, str]) -> None:
    for key in section.keys() & keys:
        given = section[key]
        section[key] = [names.get(each, each) for each in given] if isinstance(given, list) else names.get(given, given)


def relative_names(names: list[str], folder: Path) -> dict[str, str]:
    """Names from the spec's folder stay as they were written. Any other keeps no more folders than it needs."""
    paths = {name: Path(name) for name in names}
    own = {name for name, path in paths.items() if path.is_relative_to(folder) and folder.parent != folder}
    found = {name: paths.pop(name).relative_to(folder) for name in own}
    # The rest of a name may be a pattern, or a key inside a file.
    homes = {next(filter(Path.is_dir, path.parents), path.parent) for path in paths.values()}
    roots = {home for home in homes if homes.isdisjoint(home.parents)}
    places = _places(roots, {_top(path) for path in found.values()})
    for name, path in paths.items():
        root = next(root for root in roots if path.is_relative_to(root))
        found[name] = places[root] / path.relative_to(root)
    return {name: path.as_posix() for name, path in found.items()}


def _top(path: Path) -> str:
    return path.as_posix().partition("/")[0]


def _places(roots: set[Path], taken: set[str]) -> dict[Path, Path]:
    """A lone root becomes the spec's own folder. Several keep the last folders that tell them apart."""
    if len(roots) == 1 and not taken:
        return dict.fromkeys(roots, Path())
    for depth in range(1, max((len(root.parts) for root in roots), default=0)):
        tails = {root: Path(*root.parts[1:][-depth:]) for root in roots}
        if len(set(tails.values())) == len(roots) and taken.isdisjoint(map(_top, tails.values())):
            return tails
    return {root: Path("elsewhere", *root.parts[1:]) for root in roots}
