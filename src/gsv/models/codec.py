"""JSON and text handling that survives what providers and old histories really contain."""

import json
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from gsv.models.errors import Failure

T = TypeVar("T")

_MAX_DEPTH = 100
_encoder = msgspec.json.Encoder()
_object_decoder = msgspec.json.Decoder(dict[str, Any])


def join_surrogates(text: str, errors: str = "surrogatepass") -> str:
    """Reunite the halves of a character that was split between two deltas."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", errors)


def clean_text(text: str) -> str:
    """Replace what UTF-8 or a database cannot hold: lone surrogates and NULs."""
    return join_surrogates(text, "replace").replace("\0", "\ufffd")


def clean_tree(value: Any, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        raise nested_too_deeply()
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, dict):
        return {clean_tree(key): clean_tree(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean_tree(item, depth + 1) for item in value]
    return value


def nested_too_deeply() -> Failure:
    return Failure(f"it sent JSON that is nested more than {_MAX_DEPTH} deep", kind="endpoint")


def encode(value: Any) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:
        return _encoder.encode(clean_tree(value))


def decode(decoder: msgspec.json.Decoder[T], payload: bytes) -> T:
    try:
        return decoder.decode(payload)
    except (ValueError, RecursionError):
        return _decode_leniently(decoder, payload)


def _decode_leniently(decoder: msgspec.json.Decoder[T], payload: bytes) -> T:
    """msgspec refuses half a surrogate pair and broken UTF-8, which a server cutting text at tokens can send."""
    try:
        value: T = msgspec.convert(json.loads(payload.decode(errors="replace")), decoder.type, strict=False)
    except (ValueError, RecursionError) as error:
        raise Failure(f"it sent a malformed event: {error}", kind="unavailable", should_retry=True) from None
    return value


def is_json_object(text: str) -> bool:
    try:
        _object_decoder.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


def digest(*values: Any) -> str:
    return blake2b(encode(values), digest_size=8).hexdigest()
