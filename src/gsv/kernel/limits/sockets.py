"""Every socket that the server accepts, and whom it counts against: a person, or the strangers."""

import asyncio
from collections.abc import Callable
from typing import cast

from aiohttp import web

from gsv.kernel.caller import Caller
from gsv.kernel.limits.capacity import Capacity
from gsv.kernel.limits.fair_store import serve_requests_of
from gsv.kernel.limits.pace import Pace
from gsv.protocol.errors import LimitReached, SyscallError

STRANGERS = 2000
# One person gets half of each of these.
CONNECTIONS = 4000
OPEN_CALLS = 10_000
HELD_BYTES = 2**30

_STRANGERS_HELD_BYTES = 128 * 2**20
_UNCOUNTED_BYTES = 64 * 2**10  # on each socket, so that small calls work whatever else their sender holds
_CLOSE_SECONDS = 1.5  # closing with unread data would discard the refusal on its way


class SocketLimits:
    """It guards this node's memory and descriptors, so what it counts is not in the database."""

    def __init__(self) -> None:
        self.connections, self.open_calls = Capacity(CONNECTIONS), Capacity(OPEN_CALLS)
        self.held_bytes, self.strangers_held_bytes = Capacity(HELD_BYTES), Capacity(_STRANGERS_HELD_BYTES)
        self.paces: dict[int, Pace] = {}
        self.strangers_pace = Pace()
        self._strangers: dict[str, dict[ClientSocket, None]] = {}  # by address, oldest first
        self._stranger_count = 0

    def add_stranger(self, client_socket: "ClientSocket") -> None:
        """The oldest stranger makes room. Refusing the newest would let a flood keep everyone out."""
        self._strangers.setdefault(client_socket.address, {})[client_socket] = None
        self._stranger_count += 1
        if self._stranger_count > STRANGERS:
            crowd = max(self._strangers.values(), key=len)
            oldest = next(iter(crowd))
            self.remove_stranger(oldest)
            oldest.evict(LimitReached(f"Over {STRANGERS} connections had not logged in. Connect again, and log in."))

    def remove_stranger(self, client_socket: "ClientSocket") -> None:
        if client_socket in (neighbours := self._strangers.get(client_socket.address, {})):
            del neighbours[client_socket]
            self._stranger_count -= 1
            if not neighbours:
                del self._strangers[client_socket.address]


class ClientSocket(asyncio.Protocol):
    """One socket. It stands before aiohttp, whose own limits know neither who sends nor about their other sockets."""

    def __init__(self, limits: SocketLimits, inner: asyncio.Protocol) -> None:
        self.limits, self._inner = limits, inner
        self.owner_uid: int | None = None
        self.pace = limits.strangers_pace
        self.on_refusal: Callable[[SyscallError], None] = self._answer_in_http
        self.on_arrival: Callable[[int], None] | None = None
        self._arrived = self._held = self._counted = 0
        self._is_over = self._is_lost = False

    @staticmethod
    def of(request: web.BaseRequest) -> "ClientSocket":
        if request.transport is None:
            raise ConnectionResetError("The client has gone.")
        return cast(ClientSocket, request.transport.get_protocol())

    def admit(self, caller: Caller) -> None:
        """Makes it the person's for one request: until the task that serves it ends."""
        if self.owner_uid is not None:
            return
        owner = caller.owner
        persons_pace = self.limits.paces.setdefault(owner.uid, Pace())
        persons_pace.per_second = caller.requests_per_second
        persons_pace.count_request()
        if not self.limits.connections.take(owner.uid):
            raise LimitReached(
                f"You have {self.limits.connections.held_by(owner.uid)} connections and HTTP requests open,"
                " which is your share. Close some, or make several calls on one."
            )
        self.limits.remove_stranger(self)
        self._count_against(owner.uid, persons_pace)
        serve_requests_of(owner.uid)
        cast(asyncio.Task[None], asyncio.current_task()).add_done_callback(lambda _: self.dismiss())

    def dismiss(self) -> None:
        """It is a stranger again, since a proxy may send another person's request on it next."""
        if self.owner_uid is not None:
            self.limits.connections.give_back(self.owner_uid)
            self._count_against(None, self.limits.strangers_pace)
            self.release(self.take_arrived())
            if not self._is_over:
                self.limits.add_stranger(self)

    def hold(self, count: int) -> bool:
        """Counts bytes that stay in memory for this socket. Returns False, and holds none, if they pass the share."""
        more = max(0, self._held + count - _UNCOUNTED_BYTES - self._counted)
        if more and (self._is_lost or not self._memory.take(self.owner_uid, more)):
            return False
        self._held += count
        self._counted += more
        return True

    def release(self, count: int) -> None:
        self._held -= count
        if (less := self._counted - max(0, self._held - _UNCOUNTED_BYTES)) > 0:
            self._memory.give_back(self.owner_uid, less)
            self._counted -= less

    def hold_answer(self, count: int) -> None:
        """Holds the bytes until the HTTP request ends, which a client that does not read can put off."""
        if not self.hold(count):
            raise self.holds_too_much()
        self._arrived += count

    def holds_too_much(self) -> LimitReached:
        share = self._memory.share_of(self.owner_uid) // 2**20
        return LimitReached(f"Open requests and unread answers may hold {share} MiB. Send fewer at a time.")

    def take_arrived(self) -> int:
        """Returns the bytes that have come since the last time. They stay held until the taker releases them."""
        arrived, self._arrived = self._arrived, 0
        return arrived

    def refuse(self, error: SyscallError) -> None:
        """Says why, drops whatever else arrives, and closes."""
        if not self._is_over:
            self._is_over = True
            self.on_refusal(error)
            asyncio.get_running_loop().call_later(_CLOSE_SECONDS, self.transport.abort)

    def evict(self, error: SyscallError) -> None:
        self.refuse(error)
        asyncio.get_running_loop().call_soon(self.transport.abort)

    @property
    def _memory(self) -> Capacity:
        return self.limits.strangers_held_bytes if self.owner_uid is None else self.limits.held_bytes

    def _count_against(self, owner_uid: int | None, new_pace: Pace) -> None:
        self._memory.give_back(self.owner_uid, self._counted)
        self.owner_uid, self.pace, self._counted = owner_uid, new_pace, 0  # the next `hold` counts what is held

    def _answer_in_http(self, error: SyscallError) -> None:
        if not self.transport.is_closing():
            head = f"HTTP/1.1 {error.code} Refused\r\nConnection: close\r\nContent-Type: text/plain\r\n"
            self.transport.write(f"{head}Content-Length: {len(error.message)}\r\n\r\n{error.message}".encode())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.address: str = (transport.get_extra_info("peername") or [""])[0]
        self._inner.connection_made(transport)
        self.limits.add_stranger(self)

    def data_received(self, data: bytes) -> None:
        if self.on_arrival:
            self.on_arrival(len(data))
        if self._is_over:
            return
        if self.hold(len(data)):
            self._arrived += len(data)
            self._inner.data_received(data)
        else:
            self.refuse(self.holds_too_much())

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_over = self._is_lost = True
        self.limits.remove_stranger(self)
        if self.owner_uid is None:  # otherwise its request goes on, with what it has read
            self._count_against(None, self.pace)
        self._inner.connection_lost(exc)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()
