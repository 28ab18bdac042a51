"""The client: who is calling, and a connection that is made again when it drops."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Self, TypeVar, cast

from msgspec.structs import replace

from gsv import __version__
from gsv.base.home import Home
from gsv.client.errors import ConnectionLost, Unreachable
from gsv.client.launcher import was_stopped
from gsv.client.run import Run
from gsv.client.target import Target
from gsv.protocol import fs, proc
from gsv.protocol.accounts import ClientInfo, Connect, Credentials, Identity
from gsv.protocol.calls import Call, Result
from gsv.protocol.errors import Invalid, Unauthenticated, Unavailable
from gsv.protocol.frames import PROTOCOL
from gsv.protocol.pieces import PIECE_BYTES
from gsv.protocol.signals import CallProgress, Signal

if TYPE_CHECKING:
    from gsv.client.connection import Connection

R = TypeVar("R", bound=Result)

_RETRY_S = 0.05
_LOCAL_RESTART_S = 5  # how long a local kernel may take to go away or to come back
_REMOTE_RESTART_S = 30


def _is_better_put(request: fs.Write) -> bool:
    """The kernel need not decode a long text only to encode it again."""
    is_plain = request.target in ("", fs.NATIVE_TARGET) and not request.append and not request.path.endswith("/")
    return is_plain and len(request.content) > PIECE_BYTES


class Client:
    """A connection to a kernel, for one thread. Make one with `Client.connect`."""

    identity: Identity
    connection_id: str  # changes at each reconnection, after which signals may have been missed
    _connection: "Connection"

    def __init__(self, target: Target, credentials: Credentials) -> None:
        self.target = target
        self._credentials = credentials
        self._closed = False
        self._open(_LOCAL_RESTART_S if target.url is None else 0)

    @classmethod
    def connect(
        cls,
        url: str | None = None,
        token: str | None = None,
        *,
        username: str | None = None,
        password: str | None = None,
        invite: str | None = None,
        as_root: bool = False,
        home: Home | None = None,
    ) -> Self:
        """Connect as the `gsv` command would, starting the local kernel unless there is a URL.

        Without a credential here, it takes GSV_TOKEN, then the saved login, then the local administrator's token.
        """
        if token is None and (username, password, invite) == (None, None, None):
            token = os.environ.get("GSV_TOKEN") or None
        return cls(Target(url, home), Credentials(token, username, password, invite, as_root))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        self._connection.close()

    def credentials(self) -> Credentials:
        """Return what this client signs in with, for another connection as the same account."""
        given = self._credentials
        return replace(given, token=self.target.stored_token()) if self._uses_stored_token() else given

    def _uses_stored_token(self) -> bool:
        return self._credentials == Credentials(as_root=self._credentials.as_root)

    def call(self, request: Call[R], on_progress: Callable[[CallProgress], None] | None = None) -> R:
        """Make a syscall. A failure raises the SyscallError for its code. Nothing is ever sent twice."""
        if not self._connection.is_open:
            self._connection.close()
            self._open(0)
        if isinstance(request, fs.Write) and _is_better_put(request):
            return cast(R, self._put_text(request))
        return self._connection.call(request, on_progress)

    def _put_text(self, request: fs.Write) -> fs.WriteResult:
        try:
            data = request.content.encode()
        except UnicodeEncodeError as error:
            raise Invalid("The content is not valid UTF-8. Convert it first.") from error
        self.call(fs.Put([fs.Upload(request.path, data=data)]))
        return fs.WriteResult(self.call(fs.List(request.path)).entry.path, len(data))

    def next_signal(self, timeout_s: float | None = None) -> Signal | None:
        """Return the next signal, those that arrived during calls first, or None at the timeout."""
        return self._connection.next_signal(timeout_s)

    def signals(self) -> Iterator[Signal]:
        while signal := self.next_signal():
            yield signal

    def send(
        self,
        message: str,
        pid: str | None = None,
        *,
        conversation: str = proc.DEFAULT_CONVERSATION,
        media: Sequence[proc.Attachment] = (),
    ) -> Run:
        """Store a message, and return its run to follow."""
        sent = self.call(proc.Send(message, pid, conversation, list(media)))
        return Run(self, sent.pid, sent.run_id, conversation, queued=sent.queued)

    def chat(self, message: str, pid: str | None = None, *, conversation: str = proc.DEFAULT_CONVERSATION) -> str:
        """Send a message and return the answer. Raises RunFailed or ApprovalPending when there is none."""
        return self.send(message, pid, conversation=conversation).answer()

    def wait(self, request: proc.Wait) -> proc.WaitResult:
        """Call `proc.wait`, and carry on across a crash of the kernel."""
        began, limit_ms = time.monotonic(), request.timeout_ms
        while True:
            try:
                return self.call(request)
            except ConnectionLost:
                self.reconnect()
            if limit_ms is not None:
                request = replace(request, timeout_ms=max(1, limit_ms - int((time.monotonic() - began) * 1000)))

    def reconnect(self) -> None:
        """Connect again. A local kernel that crashed is restarted, but one that was stopped stays so."""
        self._connection.close()
        if self.target.url is not None:
            return self._open(_REMOTE_RESTART_S)
        home = self.target.home
        deadline = time.monotonic() + _LOCAL_RESTART_S
        while True:
            if home.running_kernel() or not (home.is_locked() or was_stopped(home)):
                try:
                    return self._open(0)
                except (Unreachable, ConnectionLost):
                    if time.monotonic() > deadline:
                        raise
            elif was_stopped(home) and time.monotonic() > deadline:
                raise Unavailable("The kernel was stopped. Its work is kept, and goes on after `gsv kernel start`.")
            time.sleep(_RETRY_S)

    def _open(self, patience_s: float) -> None:
        if self._closed:
            raise Unavailable("This client is closed. Make a new one with Client.connect.")
        deadline = time.monotonic() + patience_s
        while True:
            try:
                return self._sign_in(self.target.locate())
            except (Unreachable, ConnectionLost):
                if time.monotonic() >= deadline:
                    raise
                time.sleep(_RETRY_S)

    def _sign_in(self, url: str) -> None:
        from gsv.client.connection import Connection  # late, so that a cold start overlaps with importing websockets

        credentials = self.credentials()
        client = ClientInfo(f"gsv-{os.urandom(8).hex()}", __version__, sys.platform, "user")
        connection = Connection(url, direct=self.target.url is None)
        try:
            result = connection.call(Connect(PROTOCOL, client, credentials))
        except BaseException as error:
            connection.close()
            if isinstance(error, Unauthenticated) and self._uses_stored_token() and self.target.saved_login():
                raise Unauthenticated(
                    "The saved login has expired or was revoked. Run `gsv auth login` or `gsv auth logout`."
                ) from error
            raise
        self._connection, self.identity, self.connection_id = connection, result.identity, result.server.connection_id
        if credentials.invite:  # it works only once
            self._credentials = replace(credentials, invite=None, username=self.identity.process.username)
