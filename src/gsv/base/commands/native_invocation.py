"""A command's surroundings in the native shell."""

import posixpath
from collections.abc import Callable

import msgspec

from gsv.base.commands.declare import Group, UsageError
from gsv.base.commands.invocation import Invocation, R
from gsv.protocol import fs
from gsv.protocol.calls import Call, result_type
from gsv.protocol.errors import Conflict
from gsv.protocol.scripts import Program

RunPython = Callable[[Program], tuple[int, str, str]]  # gives the exit status, standard output and standard error


class NativeInvocation(Invocation):
    def __init__(
        self, commands: Group, call: Callable[[str, bytes], bytes], stdin: bytes, cwd: str, python: RunPython | None
    ) -> None:
        super().__init__(commands, json=False)
        self._call = call
        self._stdin = stdin
        self._cwd = cwd
        self._python = python
        self.stdout = bytearray()
        self.stderr = bytearray()

    def call(self, request: Call[R]) -> R:
        reply = self._call(request.syscall, msgspec.json.encode(request))
        result: R = msgspec.json.decode(reply, type=result_type(type(request)))
        return result

    def run_python(self, program: Program) -> int:
        if self._python is None:
            raise UsageError("In this shell, `python` takes no options before its name.")
        status, stdout, stderr = self._python(program)
        self.write(stdout.encode())
        self.write_error(stderr.encode())
        return status

    def read_stdin(self) -> bytes:
        return self._stdin

    def read_file(self, path: str) -> bytes:
        return self.call(fs.Get(paths=[self.native_path(path)])).files[0].data

    def write_file(self, path: str, data: bytes) -> None:
        self.call(fs.Put([fs.Upload(self.native_path(path), data=data)]))

    def create_file(self, path: str, data: bytes) -> bool:
        try:
            self.call(fs.Put([fs.Upload(self.native_path(path), data=data, if_version="")]))
        except Conflict:
            return False
        return True

    def write(self, data: bytes) -> None:
        self.stdout += data

    def write_error(self, data: bytes) -> None:
        self.stderr += data

    def native_path(self, path: str) -> str:
        return path if path.partition("/")[0] == "~" else posixpath.join(self._cwd, path)
