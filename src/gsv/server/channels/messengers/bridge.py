"""The kernel's side of an adapter's child process. The tokens go over a socket, and into no command line."""

import asyncio
import socket
from importlib.util import find_spec
from itertools import count
from subprocess import DEVNULL
from typing import Any, TypeVar
from urllib.request import getproxies_environment

import msgspec
from yarl import URL

from gsv.base import children, scrubbing
from gsv.models.routes import proxy_for
from gsv.protocol.channels import Messenger
from gsv.protocol.messengers import PLATFORMS
from gsv.server.channels.adapters.interface import Credentials, Reply, Request, read_frame, write_frame
from gsv.services.deliveries.interface import NotTaken

T = TypeVar("T")

_IDLE_SECONDS = 10  # long enough for the child that checked a new token to go on as its bot
_CALL_SECONDS = 600


class Bridge:
    """The child ends when it has been idle for a while, unless it is kept."""

    def __init__(self, kind: Messenger, credentials: Credentials) -> None:
        platform = PLATFORMS[kind]
        if find_spec(platform.library) is None:
            raise NotTaken(f"{kind.title()} needs the extra `{kind}`. Install it, and restart the kernel.")
        scrubbing.remember(credentials.token)
        scrubbing.remember(credentials.app_token)
        self._kind, self._ids = kind, count()
        self._pending: dict[int, asyncio.Future[Reply | None]] = {}
        self._idle_seconds: float | None = _IDLE_SECONDS
        self._idle_timer: asyncio.TimerHandle | None = None
        self.is_open = True
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = children.start(
                [*children.PYTHON, "-m", "gsv.server.channels.adapters", kind, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdout=DEVNULL,
                stderr=DEVNULL,  # the libraries log addresses that hold tokens
                env=children.environment_without_keys("SSL_CERT_FILE", "SSL_CERT_DIR"),
                cwd="/",
            )
        self._writer: asyncio.Future[asyncio.StreamWriter] = asyncio.get_running_loop().create_future()
        proxy = proxy_for(URL(credentials.endpoint), getproxies_environment())
        self.served = asyncio.create_task(self._serve(ours, msgspec.msgpack.encode((credentials, proxy))))

    async def call(self, result_type: type[T], method: str, *arguments: Any) -> T:
        """Calls a method of the `Adapter`. Raises `NotTaken`."""
        request, reply = Request(next(self._ids), method, list(arguments)), None
        answered = self._pending[request.id] = asyncio.get_running_loop().create_future()
        self._time_idleness()
        try:
            writer = await asyncio.shield(self._writer)
            if self.is_open:
                write_frame(writer, msgspec.msgpack.encode(request))
                reply = await asyncio.wait_for(answered, _CALL_SECONDS)
        except TimeoutError:
            self.close()
        finally:
            del self._pending[request.id]
            self._time_idleness()
        if reply is None:
            raise NotTaken(f"The process that talks to {self._kind.title()} stopped. gsv starts it again.")
        if failure := reply.failure:
            raise NotTaken(failure.message, is_final=failure.is_final, wait_seconds=failure.wait_seconds)
        return msgspec.convert(reply.result, result_type)

    def keep(self) -> None:
        self._idle_seconds = None
        self._time_idleness()

    def retire(self) -> None:
        """Ends the child once its calls have, since a message that is on its way would be sent again."""
        self._idle_seconds = 0
        self._time_idleness()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            children.kill(self._process)

    def _time_idleness(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._idle_seconds is not None and not self._pending:
            self._idle_timer = asyncio.get_running_loop().call_later(self._idle_seconds, self.close)

    async def _serve(self, connection: socket.socket, greeting: bytes) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        self._writer.set_result(writer)
        try:
            write_frame(writer, greeting)
            while frame := await read_frame(reader):
                reply = msgspec.msgpack.decode(frame, type=Reply)
                if (answered := self._pending.get(reply.id)) and not answered.done():
                    answered.set_result(reply)
        finally:
            self.close()
            writer.close()
            for answered in self._pending.values():
                if not answered.done():
                    answered.set_result(None)
            await asyncio.to_thread(children.reap, self._process)
