"""A syscall's arguments, from JSON and back to it."""

import re
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from gsv.protocol.calls import Call
from gsv.protocol.errors import Invalid
from gsv.protocol.json_limits import require_modest
from gsv.protocol.proc import Send

# A quote inside a JSON string is escaped, so this matches a field and never a message's text.
_DATA_URL_START = re.compile(rb'("data"\s*:\s*")data:[^",]{0,200};base64,')


def decode(call: type[Call[Any]], args: bytes | msgspec.Raw | str) -> Call[Any]:
    try:
        require_modest(text := args.encode() if isinstance(args, str) else bytes(args))
        return _decoder(call).decode(_DATA_URL_START.sub(rb"\1", text) if call is Send else text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        remedy = " Send less, or store it as a file and give its path." if _has_long_value(call, args) else ""
        raise Invalid(f"Bad arguments for {call.syscall}: {error}.{remedy}") from error


def arguments_of(args: Call[Any]) -> dict[str, Any]:
    """Returns them as JSON values under their wire names, defaults included."""
    fields: dict[str, Any] = msgspec.to_builtins(
        dict(zip(args.__struct_encode_fields__, msgspec.structs.astuple(args), strict=True))
    )
    return fields


@cache
def _decoder(call: type[Call[Any]]) -> msgspec.json.Decoder[Call[Any]]:
    return msgspec.json.Decoder(call)


def _has_long_value(call: type[Call[Any]], args: bytes | msgspec.Raw | str) -> bool:
    try:
        return _is_too_long(msgspec.json.decode(args), inspect.type_info(call))
    except (msgspec.DecodeError, UnicodeError, RecursionError):  # it is not JSON, which the caller reports
        return False


def _is_too_long(value: object, declared: inspect.Type) -> bool:
    most = getattr(declared, "max_length", None)
    if most is not None and isinstance(value, str | list | dict) and len(value) > most:
        return True
    match declared, value:
        case inspect.Metadata(type=inner), _:
            return _is_too_long(value, inner)
        case inspect.UnionType(types=choices), _:
            return any(_is_too_long(value, choice) for choice in choices)
        case inspect.StructType(fields=fields), dict(given):
            return any(_is_too_long(given.get(field.encode_name), field.type) for field in fields)
        case inspect.ListType(item_type=inner), list(items):
            return any(_is_too_long(item, inner) for item in items)
    return False
