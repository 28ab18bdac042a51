"""Mends a server's answers before the SDK checks them, since it refuses a whole list for one odd item."""

from collections.abc import Iterator
from typing import Any

import msgspec
from mcp import types
from mcp.client import MCPMessage, SendNext
from pydantic import BaseModel, TypeAdapter, ValidationError

_LISTS: dict[str, tuple[str, type[BaseModel]]] = {
    "tools/list": ("tools", types.Tool),
    "resources/list": ("resources", types.Resource),
    "resources/templates/list": ("resourceTemplates", types.ResourceTemplate),
    "prompts/list": ("prompts", types.Prompt),
}
_PART: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


async def mend(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    result = await call_next(message)
    if message.method in _LISTS:
        key, model = _LISTS[message.method]
        items = (item for item in result.get(key) or [] if isinstance(item, dict))
        usable = _usable(map(_with_schemas, items) if key == "tools" else items, model)
        return result | {key: list(usable)}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        content = result.get("content") or []
        return result | {"content": [_part(part) for part in (content if isinstance(content, list) else [content])]}
    return result


def _with_schemas(tool: dict[str, Any]) -> dict[str, Any]:
    tool = tool | {"inputSchema": _object_schema(tool.get("inputSchema"))}
    output = tool.pop("outputSchema", None)
    if isinstance(output, dict) and output.get("type", "object") == "object":
        tool["outputSchema"] = _object_schema(output)
    return tool


def _object_schema(given: object) -> dict[str, Any]:
    schema = dict(given) if isinstance(given, dict) else {}
    properties, required = schema.pop("properties", None), schema.pop("required", None)
    if isinstance(properties, dict):
        schema["properties"] = {name: each if isinstance(each, dict) else {} for name, each in properties.items()}
    if isinstance(required, list):
        schema["required"] = [name for name in required if isinstance(name, str)]
    return schema | {"type": "object"}


def _usable(items: Iterator[dict[str, Any]], model: type[BaseModel]) -> Iterator[dict[str, Any]]:
    """An item loses its faulty fields, and is left out only if it cannot do without one of them."""
    for item in items:
        faulty = _faults(item, model)
        kept = {name: value for name, value in item.items() if name not in faulty}
        if not faulty or not _faults(kept, model):
            yield kept


def _faults(item: dict[str, Any], model: type[BaseModel]) -> set[object]:
    try:
        model.model_validate(item)
    except ValidationError as error:
        return {each["loc"][0] for each in error.errors()}
    return set()


def _part(part: object) -> object:
    """The tool has acted by now, so a part of an unknown shape is passed on as text."""
    try:
        _PART.validate_python(part)
    except ValidationError:
        return {"type": "text", "text": part if isinstance(part, str) else msgspec.json.encode(part).decode()}
    return part
