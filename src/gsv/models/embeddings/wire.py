"""What the kernel asks of the child. A frame is its length and then MessagePack; the first is the child's key."""

import struct

import msgspec
from msgspec import Struct

LENGTH = struct.Struct("!I")


class Embed(Struct, tag=True):
    """Answered with the vectors of each group of texts, joined."""

    groups: list[list[str]]


class Add(Struct, tag=True):
    """Gives `Nearest` more to choose from. Each row is an id, a scope and vectors."""

    rows: list[tuple[int, str, bytes]]


class Keep(Struct, tag=True):
    """Drops every other row. Answered with the ids that have not been added."""

    ids: list[int]


class Nearest(Struct, tag=True):
    """Answered with ids, nearest first."""

    text: str
    scopes: list[str]
    count: int


class Compare(Struct, tag=True):
    """Answered with the similarity of the text to each vector of each group."""

    text: str
    groups: list[bytes]


Request = Embed | Add | Keep | Nearest | Compare


def frame(value: object) -> bytes:
    data = msgspec.msgpack.encode(value)
    return LENGTH.pack(len(data)) + data
