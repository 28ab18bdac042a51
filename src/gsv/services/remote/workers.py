"""Runs an account's jobs in child processes, so that the kernel parses nothing that a server or a stranger wrote.

A child serves one account, and so never holds another's password. It is kept for a while, with its connection.
"""

import asyncio
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from gsv.base import children, frames
from gsv.base.scrubbing import Scrubber
from gsv.kernel.limits.fair_queue import FairQueue
from gsv.protocol.errors import Unavailable
from gsv.protocol.frames import Failure
from gsv.protocol.remedies import Remedy
from gsv.services.remote.accounts import RemoteAccount
from gsv.services.remote.child import MAX_SECONDS

T = TypeVar("T")
_Child = subprocess.Popen[bytes]

_AT_ONCE, _AT_ONCE_EACH = 16, 4
_MOST_IDLE, _IDLE_SECONDS = 8, 150


class Program(NamedTuple):
    module: str  # run with `python -m`; it calls `child.serve`
    library: str  # one that it needs from the extra `mail`


class Stopped(Unavailable):
    """The child ended in mid-job, so nobody knows how far it got."""


class Workers:
    def __init__(self) -> None:
        self._turns = FairQueue(_AT_ONCE, _AT_ONCE_EACH)
        self._threads = ThreadPoolExecutor(2 * _AT_ONCE, "gsv-remote")  # its own, since a server may take minutes
        self._idle: dict[str, tuple[_Child, asyncio.TimerHandle]] = {}  # by account; the longest unused comes first

    async def ask(self, program: Program, account: RemoteAccount, job: Struct, reply_type: type[T]) -> T:
        """Never repeats a job. Cancelling it kills the child."""
        async with self._turns.taken(account.owner_uid):
            child = self._take(account.id) or _start(program)
            try:
                reply = await asyncio.wrap_future(self._threads.submit(_exchange, child, job))
            except BaseException:
                self._end(child)
                raise
            self._keep(account.id, child)
        if reply[0] == "done":
            return msgspec.msgpack.decode(reply[1], type=reply_type)
        failure = msgspec.msgpack.decode(reply[1], type=Failure)
        failure.message = Scrubber([account.password]).text(failure.message)  # a server may repeat what it was sent
        raise failure.as_error()

    def stop(self, account_id: str) -> None:
        """Ends the account's idle child."""
        if child := self._take(account_id):
            self._end(child)

    async def close(self) -> None:
        for account_id in list(self._idle):
            self.stop(account_id)
        self._threads.shutdown(wait=False)

    def _take(self, account_id: str) -> _Child | None:
        if account_id not in self._idle:
            return None
        child, timer = self._idle.pop(account_id)
        timer.cancel()
        if child.poll() is None:
            return child
        self._end(child)
        return None

    def _keep(self, account_id: str, child: _Child) -> None:
        self.stop(account_id)
        self._idle[account_id] = child, asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.stop, account_id)
        if len(self._idle) > _MOST_IDLE:
            self.stop(next(iter(self._idle)))

    def _end(self, child: _Child) -> None:
        children.kill(child)
        with suppress(RuntimeError):  # the kernel is stopping, and the system will reap it
            self._threads.submit(children.reap, child)


def _start(program: Program) -> _Child:
    if find_spec(program.library) is None:
        raise Unavailable(
            "Mail and calendars are not installed.",
            remedy=Remedy("Install gsv with its extra: `gsv-os[mail]`.", "Install gsv with the extra “mail”."),
        )
    environment = children.environment_without_keys("SSL_CERT_FILE", "SSL_CERT_DIR")
    command = [*children.PYTHON, "-m", program.module]
    return children.start(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment, cwd="/")


def _exchange(child: _Child, job: Struct) -> tuple[str, bytes]:
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError):  # then there is no reply either
        frames.send(child.stdin, "job", msgspec.msgpack.encode(job))
    if (reply := frames.receive(child.stdout)) is None:
        raise Stopped(f"The work with the server took over {MAX_SECONDS} s or too much memory, and was stopped.")
    return reply
