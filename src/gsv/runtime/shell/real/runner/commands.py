"""Serves gsv's commands and `import gsv` to the sandbox. `guest/client.py` is the other end.

A command runs here, where its code is loaded already. Its client hands over its streams, and opens its files.
"""

import errno
import json
import os
import socket
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

from gsv.base.commands import device_copy, native
from gsv.base.commands.native_invocation import NativeInvocation
from gsv.protocol.errors import Conflict, Forbidden, NotFound, SyscallError, TooLarge
from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.runtime.shell import python_calls
from gsv.runtime.shell.real.runner.kernel_client import KernelClient

ADDRESS = "\0gsv"  # abstract, so it exists only in the runner's own network namespace
_ANSWER_BYTES = 2**10
_NO_DEVICE = 77  # `cp` in guest/prelude.sh then copies by itself


def serve(client: socket.socket, kernel: KernelClient) -> None:
    with ExitStack() as stack, suppress(OSError):  # the client has gone, as under `| head`
        _, descriptors, _, _ = socket.recv_fds(client, 1, 4)
        request, *streams = (stack.enter_context(open(each, "r+b", buffering=0)) for each in descriptors)
        asked = json.loads(_whole(request))
        if "argv" not in asked:
            _write_all(streams[0], json.dumps(_answer(kernel, asked)).encode())
            client.send(b"exit 0")
        else:
            status = _run(asked["argv"], _Invocation(kernel, client, asked["cwd"], *streams), asked.get("zone", ""))
            client.send(f"exit {status}".encode())


def _run(argv: list[str], invocation: NativeInvocation, zone: str) -> int:
    if argv[:2] != ["gsv", "cp"]:
        return native.run(argv, invocation, zone)
    outcome = device_copy.copy(invocation, argv[2:])
    return _NO_DEVICE if isinstance(outcome, list) else outcome


def _answer(kernel: KernelClient, asked: dict[str, Any]) -> dict[str, Any]:
    try:
        if "mcp" in asked:
            return {"result": python_calls.mcp(kernel.syscall, *asked["mcp"])}
        return {"result": python_calls.call(kernel.syscall, *asked["call"])}
    except SyscallError as error:
        return {"error": error.message, "kind": type(error).__name__}


def _whole(stream: BinaryIO) -> bytes:
    data = bytearray()
    while piece := stream.read(2**20):
        data += piece
        if len(data) > MAX_FILE_BYTES:
            raise TooLarge(f"A command takes {MAX_FILE_BYTES // 2**20} MiB of input at most.")
    return bytes(data)


def _write_all(stream: BinaryIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]


class _Invocation(NativeInvocation):
    def __init__(
        self, kernel: KernelClient, client: socket.socket, cwd: str, stdin: BinaryIO, stdout: BinaryIO, stderr: BinaryIO
    ) -> None:
        super().__init__(native.COMMANDS, kernel.syscall, b"", cwd, None)
        self._client, self._input, self._output, self._errors = client, stdin, stdout, stderr

    def read_stdin(self) -> bytes:
        return _whole(self._input)

    def read_file(self, path: str) -> bytes:
        with self._open(path, "read") as file:
            return _whole(file)

    def write_file(self, path: str, data: bytes) -> None:
        with self._open(path, "write") as file:
            _write_all(file, data)

    def create_file(self, path: str, data: bytes) -> bool:
        try:
            with self._open(path, "create") as file:
                _write_all(file, data)
        except Conflict:
            return False
        return True

    def write(self, data: bytes) -> None:
        _write_all(self._output, data)

    def write_error(self, data: bytes) -> None:
        _write_all(self._errors, data)

    def _open(self, path: str, purpose: str) -> BinaryIO:
        self._client.send(f"{purpose} {path}".encode(errors="surrogateescape"))
        answer, descriptors, _, _ = socket.recv_fds(self._client, _ANSWER_BYTES, 1)
        if not descriptors:
            number = int(answer or errno.EIO)
            raise {errno.ENOENT: NotFound, errno.EEXIST: Conflict}.get(number, Forbidden)(
                f"{path}: {os.strerror(number)}"
            )
        return open(descriptors[0], "r+b", buffering=0)
