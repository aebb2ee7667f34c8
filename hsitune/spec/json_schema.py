"""A spec's JSON Schema, for editors. `hsitune check` has the last word: it also reads the scene."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from hsitune.data.catalogue.public_scenes import SCENES
from hsitune.methods import plugins, registry
from hsitune.methods.base import STAGES, Method
from hsitune.methods.parameters import Parameter
from hsitune.spec import schema

Schema = dict[str, Any]
AUTO = {"const": "auto"}
TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def built_in(*stages: str) -> list[type[Method]]:
    return [method for method in registry.methods(*stages) if (method.stage, method.name) not in plugins.active]


class _AsWritten(GenerateJsonSchema):
    """Adds the short forms that the spec's validators spell out."""

    def function_before_schema(self, core: Any) -> Schema:
        inner, function = super().function_before_schema(core), core["function"]["function"]
        if function is schema.Listed.func:
            return {"anyOf": [inner["items"], inner]}
        if function is schema._seconds:
            return {"anyOf": [{"type": "string", "pattern": r"^\d", "examples": ["90s", "5m", "1h30m"]}, inner]}
        return inner

    def field_title_should_be_set(self, core: Any) -> bool:
        return False


def _refer(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _one_or_more(item: Schema) -> list[Schema]:
    return [item, {"type": "array", "items": item, "minItems": 1}]


def _domain(parameter: Parameter) -> Schema:
    """A value, a list of them, a range, or auto."""
    value: Schema = {"enum": parameter.choices} if parameter.choices else {"type": TYPES[type(parameter.default)]}
    limits = {
        "minimum": parameter.low,
        "maximum": parameter.high,
        "exclusiveMinimum": 0 if parameter.positive else None,
    }
    value |= {key: limit for key, limit in limits.items() if limit is not None}
    forms = [*_one_or_more(value), AUTO]
    if value.get("type") in ("integer", "number"):
        step = {"type": value["type"], "exclusiveMinimum": 0}
        ends = {"low": value, "high": value, "step": step, "log": {"type": "boolean"}}
        forms.append(_keys(ends) | {"required": ["low", "high"]})
    return {"anyOf": forms}


def _keys(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _method(method: type[Method], definitions: Schema) -> Schema:
    properties: Schema = {"auto": {"type": "boolean", "description": "Start from the method's own search space."}}
    for name, parameter in method.parameters.items():
        domain = _domain(parameter) | ({"description": parameter.help} if parameter.help else {})
        shared = name if definitions.get(name, domain) == domain else f"{method.name}.{name}"
        definitions[shared] = domain
        properties[name] = _refer(shared) | {"default": parameter.default}
    summary = (method.__doc__ or "").strip().partition("\n")[0]
    return {"description": summary, "anyOf": [_keys(properties), AUTO, {"type": "null"}]}


def spec_schema() -> Schema:
    root = schema.Spec.model_json_schema(schema_generator=_AsWritten)
    definitions = root.pop("$defs")
    definitions["DataSpec"]["properties"]["scene"]["examples"] = list(SCENES)
    stages: Schema = {"name": {"type": ["string", "number"], "description": "For search.compare: [name]."}}
    known: Schema = {}
    for stage in STAGES:
        methods = {method.name: method for method in built_in(stage)}
        for name, method in methods.items():
            definitions[f"{stage}.{name}"] = _method(method, definitions)
        named = {"type": "object", "properties": {name: _refer(f"{stage}.{name}") for name in methods}}
        stages[stage] = {"anyOf": [named, *_one_or_more({"type": "string"}), {"type": "null"}]}
        definitions[f"{stage}.names"] = {"enum": [*methods, "auto"]}
        names = _refer(f"{stage}.names")
        known[stage] = {"propertyNames": names, "items": names, "if": {"type": "string"}, "then": names}
    definitions["Block"] = _keys(stages) | {"required": ["model"]}
    root["properties"]["space"]["anyOf"] = [AUTO, *_one_or_more(_refer("Block"))]
    # Only a spec with plug-ins may name other methods.
    closed = {"properties": {"space": {"properties": known, "items": {"properties": known}}}}
    head = {"$schema": GenerateJsonSchema.schema_dialect}
    return (
        head | root | {"title": "hsitune spec", "if": {"required": ["plugins"]}, "else": closed, "$defs": definitions}
    )


def schema_text() -> str:
    """With each definition on one line, so that a changed method changes one line."""
    root = spec_schema()
    definitions = ",\n".join(f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in root.pop("$defs").items())
    keys = "".join(f" {json.dumps(name)}: {json.dumps(each)},\n" for name, each in root.items())
    return f'{{\n{keys} "$defs": {{\n{definitions}\n }}\n}}\n'
