"""The registry, for people to read."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from hsitune.methods.base import Method


def describe_method(method: type[Method]) -> dict[str, Any]:
    space = method.default_space()
    return {
        "name": method.name,
        "stage": method.stage,
        "summary": (method.__doc__ or "").strip().partition("\n")[0],
        "citation": method.citation,
        "parameters": [
            {
                "name": name,
                "default": parameter.default,
                "choices": parameter.choices,
                "auto": str(space[name]) if name in space else None,
                "help": parameter.help,
            }
            for name, parameter in method.parameters.items()
        ],
    }


def methods_table(methods: list[dict[str, Any]]) -> Table:
    table = Table("stage", "name", "what it is", "auto searches", box=box.SIMPLE_HEAD)
    table.columns[1].no_wrap = True
    for method in methods:
        searched = ", ".join(parameter["name"] for parameter in method["parameters"] if parameter["auto"])
        table.add_row(method["stage"], method["name"], method["summary"], searched)
    return table


def parameter_rows(method: dict[str, Any]) -> list[tuple[str, str, str, str]]:
    """Name, default, what `auto` searches, and meaning."""
    rows = []
    for parameter in method["parameters"]:
        meaning = ": ".join(filter(None, [parameter["help"], ", ".join(map(str, parameter["choices"] or ()))]))
        rows.append((parameter["name"], str(parameter["default"]), parameter["auto"] or "", meaning))
    return rows


def print_method(method: dict[str, Any], console: Console) -> None:
    console.print(f"{method['name']} ({method['stage']}): {method['summary']}\n{method['citation']}".strip())
    table = Table("parameter", "default", "auto searches", "meaning", box=box.SIMPLE_HEAD)
    for row in parameter_rows(method):
        table.add_row(*row)
    console.print(table)
