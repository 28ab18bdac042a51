"""Makes values go in and come out as they do with SQLite.

PostgreSQL's text cannot hold NUL. So NUL is stored as the bytes 01 01, and 01 as 01 02, which keeps the order of
texts and their prefixes.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader, Transformer
from psycopg.pq import Format
from psycopg.types.numeric import NumericBinaryLoader

Encoded = tuple[list[bytes | None], list[int]]


def encode(parameters: Sequence[object]) -> Encoded:
    """Returns the values and their formats. They carry no types: each takes that of the place where it is used."""
    return [_encoded(each) for each in parameters], [isinstance(each, _BINARY) for each in parameters]


_BINARY = (bytes, bytearray, memoryview)


def _encoded(value: object) -> bytes | None:
    if isinstance(value, str):
        return value.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")
    if isinstance(value, int):
        return b"%d" % value
    if value is None:
        return None
    if isinstance(value, float):
        return repr(value).removesuffix(".0").encode()
    if isinstance(value, _BINARY):
        return bytes(value)
    raise TypeError(f"A {type(value).__name__} cannot be stored")


class _Text(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return text.replace("\1\1", "\0").replace("\1\2", "\1") if "\1" in text else text


class _Flag(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> int:
        return data[0]


class _Number(NumericBinaryLoader):
    """The numeric type that SUM gives."""

    def load(self, data: Buffer) -> Any:
        number: Decimal = super().load(data)
        return float(number) if number.as_tuple().exponent else int(number)


def row_reader(connection: psycopg.Connection[Any]) -> psycopg.abc.Transformer:
    for name, loader in (("text", _Text), ("bool", _Flag), ("numeric", _Number)):
        connection.adapters.register_loader(name, loader)
    return Transformer(connection)
