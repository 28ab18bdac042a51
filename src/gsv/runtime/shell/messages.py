"""What the kernel and a shell worker say to each other: msgpack, and after it any long values, all lengths first.

The kernel sends a `Script`. The worker sends output and requests, one request at a time, and at last `Finished`.
"""

import socket
import struct
from functools import cache
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct, msgpack

from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.protocol.pieces import attach, detach

T = TypeVar("T")

MAX_MESSAGE_BYTES = 2 * MAX_FILE_BYTES

FileOperation = Literal[
    "stat", "lstat", "listdir", "read", "read_following", "readlink",
    "write", "append", "mkdir", "remove", "rename", "copy", "symlink", "chmod", "chown", "touch", "umask",
]  # fmt: skip
FileArgument = str | bytes | bool | int | None


class Script(Struct):
    bulk = ("stdin",)
    text: str
    cwd: str
    username: str
    uid: int
    gid: int
    env: dict[str, str]
    stdin: bytes
    timeout_ms: int
    max_output_bytes: int  # stdout and stderr together
    one_stream: bool = False  # errors go to standard output, in the order in which they came


class Message(Struct, tag=True, array_like=True):
    """Anything but a `Script`."""


class Ready(Message):
    """The worker has started."""


class FileRequest(Message):
    bulk = ("arguments",)
    operation: FileOperation  # a method of `ShellFiles`
    arguments: list[Any]  # each a `FileArgument`, a union that msgspec cannot decode


class SyscallRequest(Message):
    bulk = ("args",)
    name: str
    args: bytes


class Output(Message):
    """More output, sent at once so that it outlives the worker. Bytes that are not UTF-8 have been replaced."""

    stdout: bytes
    stderr: bytes


class Finished(Message):
    exit_code: int
    cwd: str
    exact: Output | None  # the whole output, byte for byte, unless the script was stopped
    truncated: bool
    stopped: str | None
    reusable: bool = True


class Returned(Message, Generic[T], tag="Returned"):
    bulk = ("value",)
    value: T


class FileFailed(Message):
    errno: int
    reason: str


class SyscallFailed(Message):
    code: int
    message: str
    details: dict[str, Any] | None


FromWorker = FileRequest | SyscallRequest | Output | Finished


class Disconnected(Exception):
    """The other side is gone. Not an `OSError`, so that it cannot pass for the failure of a file."""


@cache
def _decoder(expected: Any) -> msgpack.Decoder[Any]:
    return msgpack.Decoder(expected)


class Channel:
    """One end of a blocking socket."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._reader = connection.makefile("rb")

    def send(self, message: Script | Message) -> None:
        lean, values = detach(message)
        body = msgpack.encode(lean)
        lengths = struct.pack(f"!B{1 + len(values)}I", 1 + len(values), len(body), *map(len, values))
        try:
            self._connection.sendall(lengths + body)
            for value in values:
                self._connection.sendall(value)
        except OSError as error:
            raise Disconnected(str(error)) from error

    def receive(self, expected: Any) -> Any:
        [count] = self._read(1)
        length, *lengths = struct.unpack(f"!{count}I", self._read(4 * count))
        if (total := length + sum(lengths)) > MAX_MESSAGE_BYTES:
            raise Disconnected(f"a message of {total} bytes is too long")
        return attach(_decoder(expected).decode(self._read(length)), [[self._read(each)] for each in lengths])

    def close(self) -> None:
        self._reader.close()
        self._connection.close()

    def _read(self, length: int) -> bytes:
        try:
            data = self._reader.read(length)
        except OSError as error:
            raise Disconnected(str(error)) from error
        if len(data) < length:
            raise Disconnected("the connection was closed")
        return data
