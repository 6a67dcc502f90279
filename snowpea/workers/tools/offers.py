"""A tool as the model sees it and calls it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import msgspec
from msgspec import Struct

from snowpea.config.permissions.rules import Tag
from snowpea.workers.conversation import ToolSpec
from snowpea.workers.tools.base import Tool, ToolError


class Offer(Struct, frozen=True):
    spec: ToolSpec
    category: str
    tag: Tag
    build: Callable[[dict[str, Any]], Tool]  # raises ToolError for bad arguments
    server: str | None = None  # of MCP


@cache
def offer_of(tool: type[Tool]) -> Offer:
    (schema,), definitions = msgspec.json.schema_components([tool], ref_template="{name}")
    description = " ".join((tool.__doc__ or "").split())
    spec = ToolSpec(tool.name, description, _compact(schema, definitions))
    return Offer(spec, tool.category, tool.tag, partial(parse_arguments, tool))


def parse_arguments(tool: type[Tool], args: dict[str, Any]) -> Tool:
    known = tool.__struct_encode_fields__
    if unknown := [name for name in args if name not in known]:
        takes = ", ".join(known) or "none"
        raise ToolError(f"{tool.name} has no argument {unknown[0]!r}; it takes: {takes}")
    try:
        return msgspec.convert(_without_nulls(args), tool, strict=False)
    except msgspec.ValidationError as error:
        raise ToolError(f"bad arguments for {tool.name}: {error}") from None


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Keep what every vendor accepts and a model needs. Of a union, that is its main member."""
    if "anyOf" in schema:
        members = [each for each in schema["anyOf"] if each.get("type") != "null"]
        return _compact(members[0], definitions)
    if "$ref" in schema:
        struct = definitions[schema["$ref"]]
        fields = {name: _compact(each, definitions) for name, each in struct["properties"].items()}
        required = {"required": struct["required"]} if struct["required"] else {}
        return {"type": "object", "properties": fields, **required}
    compact = {"type": schema.get("type", "string")}
    compact |= {key: schema[key] for key in ("enum", "description") if key in schema}
    if "items" in schema:
        compact["items"] = _compact(schema["items"], definitions)
    return compact


def _without_nulls(value: Any, depth: int = 5) -> Any:
    """Models write null for an argument that they mean to leave out."""
    if depth and isinstance(value, dict):
        return {k: _without_nulls(v, depth - 1) for k, v in value.items() if v is not None}
    if depth and isinstance(value, list):
        return [_without_nulls(each, depth - 1) for each in value]
    return value
