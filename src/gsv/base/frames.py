"""A label and some bytes, over a pipe. It is not pickle, since a parser that a file has subverted could send any."""

import struct
from typing import IO

_HEAD = struct.Struct("!16sI")
_MAX_BYTES = 2**27


def send(pipe: IO[bytes], label: str, data: bytes) -> None:
    pipe.write(_HEAD.pack(label.encode(), len(data)))
    pipe.write(data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[str, bytes] | None:
    """Returns None if no whole frame comes."""
    if len(head := pipe.read(_HEAD.size)) < _HEAD.size:
        return None
    label, size = _HEAD.unpack(head)
    if size > _MAX_BYTES or len(data := pipe.read(size)) < size:
        return None
    return label.rstrip(b"\0").decode(errors="replace"), data
