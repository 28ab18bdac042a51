"""Structured values in text columns, and new row ids."""

import secrets
from typing import TypeVar

import msgspec

T = TypeVar("T")


def dump(value: object) -> str:
    return msgspec.json.encode(value).decode()


def load(text: str, kind: type[T]) -> T:
    return msgspec.json.decode(text, type=kind)


def new_id(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(8)}"
