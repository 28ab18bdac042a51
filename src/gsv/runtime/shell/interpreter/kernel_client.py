"""One script's connection to the kernel. bashkit's thread and the worker's event loop share it."""

import errno
import os
import signal
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

from gsv.protocol.errors import error_for
from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.runtime.shell import messages
from gsv.runtime.shell.interpreter.refusals import Refused
from gsv.runtime.shell.messages import Channel, FileArgument, FileFailed, FileOperation, SyscallFailed


def os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def end_worker() -> NoReturn:
    """Kills the worker and the Python processes that it started. Each worker has a process group of its own."""
    os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


@cache
def _reply_type(result: Any) -> Any:
    return messages.Returned[result] | FileFailed | SyscallFailed


class KernelClient:
    def __init__(self, channel: Channel, cwd: str) -> None:
        self._channel: Channel | None = channel
        self._cwd = cwd
        self._lock = threading.Lock()
        self.refusal: str | None = None
        self.on_refusal: list[Callable[[], None]] = []

    def file_call(self, result: Any, operation: FileOperation, *arguments: FileArgument) -> Any:
        if any(isinstance(argument, bytes) and len(argument) > MAX_FILE_BYTES for argument in arguments):
            raise os_error(errno.EFBIG)
        return self._request(messages.FileRequest(operation, list(arguments)), result)

    def syscall(self, name: str, args: bytes) -> bytes:
        result: bytes = self._request(messages.SyscallRequest(name, args), bytes)
        return result

    def send_output(self, stdout: bytes, stderr: bytes) -> None:
        with self._lock:
            if self._channel is not None:
                self._channel.send(messages.Output(stdout, stderr))

    def stop(self, reason: str) -> NoReturn:
        """Ends the script as a limit does, whatever it is in the middle of. Nothing more is saved."""
        with self._lock:
            if self._channel is None:
                raise os_error(errno.ECANCELED)
            self._channel.send(messages.Finished(1, self._cwd, None, False, reason, reusable=False))
            end_worker()

    def refuse(self, refusal: Refused) -> None:
        """Cuts the script off from the kernel at once, and lets its interpreters wind down."""
        self.refusal = self.refusal or str(refusal)
        self.close()
        for cancel in self.on_refusal:
            cancel()

    def close(self) -> None:
        """Whatever the script left running must not speak for the next one, which may be another person's."""
        with self._lock:
            self._channel = None

    def _request(self, request: messages.Message, result: Any) -> Any:
        with self._lock:
            if self._channel is None:
                raise os_error(errno.ECANCELED)
            self._channel.send(request)
            reply = self._channel.receive(_reply_type(result))
        if isinstance(reply, FileFailed):
            raise OSError(reply.errno, reply.reason)
        if isinstance(reply, SyscallFailed):
            raise error_for(reply.code, reply.message, reply.details)
        return reply.value
