"""The kernel's end of a runner. Its thread stages what the sandbox changes, and passes on its requests."""

import http.client
import socket
import subprocess
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, cast
from urllib.request import getproxies_environment

import msgspec
from yarl import URL

from gsv.base.home import Home
from gsv.base.sandbox import bubblewrap
from gsv.base.tools.errors import file_errors
from gsv.models.routes import proxy_for
from gsv.protocol.errors import Unavailable
from gsv.protocol.net import Connect, ConnectResult
from gsv.runtime.shell.messages import Channel, Finished, Message, Output, Returned, SyscallFailed, SyscallRequest
from gsv.runtime.shell.real import binds
from gsv.runtime.shell.real.messages import AnyNews, Declined, Entry, FromRunner, InstalledSize, Job, Refresh, WasRead
from gsv.runtime.shell.real.mirror import Mirror
from gsv.runtime.shell.real.staging import Staging
from gsv.runtime.shell.real.visibility import Visibility
from gsv.runtime.shell.worker import Run, Worker, start_python

_CONNECT_SECONDS = 15


class Script(Protocol):
    """What a runner's thread needs of its session, besides `worker.Host`."""

    job: Job
    staging: Staging
    installed_bytes: int | None
    run: Run | None

    def visibility(self) -> Visibility: ...

    def updates(self) -> Iterator[Entry]: ...


class RunnerProcess(Worker):
    def __init__(self, home: Home, mirror: Mirror, uid: int) -> None:
        super().__init__()
        self.kind = mirror.generation
        self._home, self._mirror, self._installed = home, mirror, home.installed / str(uid)
        self._sockets: socket.socket | None = None

    def _start_process(self, channel_fd: int) -> subprocess.Popen[bytes]:
        scratch = Path(self._mirror.folder, "scratch")
        for folder in (scratch, self._installed):
            folder.mkdir(parents=True, exist_ok=True)
        prefix = binds.runner_prefix(self._mirror.files, scratch, self._installed, self._home.directory)
        self._sockets, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        with theirs:
            programs = [str(bubblewrap.program()), binds.python_program()]
            return start_python(prefix, "gsv.runtime.shell.real.runner.main", [channel_fd, theirs.fileno()], programs)

    def _converse(self, channel: Channel, run: Run) -> Iterator[Message]:
        script = cast(Script, run.host)
        script.run = run
        channel.send(script.job)
        while True:
            message = None
            try:
                message = channel.receive(FromRunner)
            finally:  # the mirror's deletion may also be why the runner has gone
                if not isinstance(message, Entry | Output):
                    self._mirror.require_intact(script.staging.generation)
            if isinstance(message, SyscallRequest | Finished):
                with file_errors():
                    script.staging.keep_modes_of_moves()
            yield message
            match message:
                case WasRead():
                    with file_errors():
                        script.staging.note_reads(message)
                case Entry():
                    with file_errors():
                        script.staging.stage(message)
                case AnyNews():
                    channel.send(Returned(b"yes" if script.staging.has_news(script.visibility) else b""))
                case Refresh():
                    for each in (*script.staging.updates(script.visibility, is_own=False), Returned(b"")):
                        channel.send(each)
                case Declined():
                    script.staging.take_back(message.paths)
                case InstalledSize():
                    script.installed_bytes = message.size
                case SyscallRequest(name=Connect.syscall):
                    channel.send(self._hand_over_connection(message, run.answer(message)))
                case SyscallRequest():
                    answer = run.answer(message)
                    for each in (*script.updates(), answer):
                        channel.send(each)

    def _hand_over_connection(self, request: SyscallRequest, answer: Message) -> Message:
        assert self._sockets is not None
        if not isinstance(answer, Returned):
            return answer
        target = msgspec.json.decode(request.args, type=Connect)
        try:
            with _connection(target, msgspec.json.decode(answer.value, type=ConnectResult).addresses) as connection:
                socket.send_fds(self._sockets, [b"."], [connection.fileno()])
        except (OSError, http.client.HTTPException) as error:
            return SyscallFailed(Unavailable.code, f"Could not connect to {target.host}: {error}", None)
        return answer

    def _reap(self) -> None:
        super()._reap()
        if self._sockets:
            self._sockets.close()


def _connection(target: Connect, addresses: list[str]) -> socket.socket:
    """Connects to an address that passed the rules, through the kernel's own proxy if it has one."""
    proxy = proxy_for(URL.build(scheme="https", host=target.host, port=target.port), getproxies_environment())
    *others, last = addresses
    for address in others:
        try:
            return _to_address(address, target.port, proxy)
        except OSError:
            continue  # the last one's error is the one that is told
    return _to_address(last, target.port, proxy)


def _to_address(address: str, port: int, proxy: str | None) -> socket.socket:
    if proxy is None:
        return socket.create_connection((address, port), _CONNECT_SECONDS)
    url = URL(proxy)
    login = b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
    tunnel = http.client.HTTPConnection(url.host or "", url.port, timeout=_CONNECT_SECONDS)
    tunnel.set_tunnel(address, port, {"Proxy-Authorization": f"Basic {login}"} if url.user else {})
    tunnel.connect()
    connection: socket.socket = tunnel.sock
    return connection
