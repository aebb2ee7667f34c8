"""The manual's page on the methods, from the registry."""

from itertools import groupby

from hsitune.methods.base import Method
from hsitune.methods.classifier import Classifier, PixelClassifier
from hsitune.methods.networks.base import Network
from hsitune.report.tables import Table
from hsitune.report.terminal.methods import describe_method, parameter_rows
from hsitune.spec.json_schema import built_in

FAMILIES = {
    "reducers": "`reduce`: features",
    "selectors": "`reduce`: bands",
    "filters": "`filter`",
    "classical": "`model`: classical",
    "networks": "`model`: networks",
    "fusion": "`model`: with LiDAR",
}
BASES = {Classifier: "Every model", PixelClassifier: "Every classical model", Network: "Every network"}
HEADINGS = ["parameter", "default", "auto searches", "meaning"]
HEAD = """# Methods

<!-- Generated from the registry by `python docs/generate.py`. -->

`hsitune methods` lists these in a terminal, and `hsitune methods NAME` shows all of one's parameters.
[The spec](spec.md) says how to search them, and [Adding a method](extending.md) how to add your own.
"""


def _family(method: type[Method]) -> str:
    return method.__module__.split(".")[2]


def _table(rows: list[tuple[str, str, str, str]]) -> str:
    if not rows:
        return ""
    text = Table("", HEADINGS, [list(row) for row in rows]).markdown()
    return text.partition("\n\n")[2]


def _entry(method: type[Method]) -> list[str]:
    about = describe_method(method)
    shared = {name: each for base in BASES if issubclass(method, base) for name, each in base.parameters.items()}
    rows = [
        (name, default, auto, "" if name in shared and shared[name].help == method.parameters[name].help else meaning)
        for name, default, auto, meaning in parameter_rows(about)
        if auto or shared.get(name) != method.parameters[name]
    ]
    return [f"### {method.name}\n", " ".join(filter(None, [about["summary"], about["citation"]])) + "\n", _table(rows)]


def methods_page() -> str:
    methods = sorted(built_in(), key=lambda method: list(FAMILIES).index(_family(method)))
    families = {FAMILIES[family]: list(members) for family, members in groupby(methods, _family)}
    index = "".join(
        f"| {title} | {', '.join(f'[{method.name}](#{method.name})' for method in members)} |\n"
        for title, members in families.items()
    )
    parts = [HEAD, f"| Stage | Methods |\n|---|---|\n{index}"]
    parts += ["## Shared parameters\n", "A model lists one of these only if it changes its default or searches it.\n"]
    for base, title in BASES.items():
        rows = parameter_rows(describe_method(type(base.__name__, (base,), {"name": ""})))
        parts += [f"**{title}**\n", _table([row for row in rows if row[0] in vars(base)])]
    for title, members in families.items():
        parts += [f"## {title}\n", *(part for method in members for part in _entry(method))]
    return "\n".join(filter(None, parts))
