from collections import defaultdict

import msgspec

from gsv.kernel.events import Announce, CredentialsEnded, Events, Follow, Missed, Progressing, Watch
from gsv.protocol.frames import SignalFrame
from gsv.protocol.signals import (
    ApprovalClosed,
    ApprovalRequested,
    CallProgress,
    Exited,
    Finished,
    NoticePosted,
    Signal,
    Stream,
)
from gsv.server.socket.connection import Connection


class Router:
    """A run's signals go to whoever sent to it or watches it, and otherwise to all of its owner's connections."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self.connections: dict[str, Connection] = {}
        self._by_client: dict[tuple[int, str, str], Connection] = {}
        self._listening: dict[int, set[str]] = defaultdict(set)  # the key is the owner's uid
        self._followers: dict[str, dict[str, set[str | None]]] = {}  # pid, connection: run ids, or None for all
        self._followed: dict[str, set[str]] = defaultdict(set)  # these are the pids of each connection
        events.subscribe(Announce, self._announce)
        events.subscribe(Follow, self._follow)
        events.subscribe(Progressing, self._show_progress)
        events.subscribe(CredentialsEnded, self._end)
        events.subscribe(Missed, self._end_all)

    def add(self, connection: Connection) -> None:
        assert connection.caller and connection.client
        if older := self._by_client.get(_client_key(connection)):  # the client came back before its socket timed out
            older.end()
        self._by_client[_client_key(connection)] = self.connections[connection.id] = connection
        if connection.client.role == "user" and connection.caller.is_person:
            self._listening[connection.caller.owner.uid].add(connection.id)
            self._events.deliver(Watch(connection.caller.owner.uid, 1))

    def remove(self, connection: Connection) -> None:
        if self.connections.pop(connection.id, None) and connection.caller:
            if connection.id in (listening := self._listening[connection.caller.owner.uid]):
                listening.remove(connection.id)
                self._events.deliver(Watch(connection.caller.owner.uid, -1))
            if self._by_client.get(_client_key(connection)) is connection:
                del self._by_client[_client_key(connection)]
        for pid in list(self._followed.get(connection.id, ())):
            self._unfollow(connection.id, pid)
        self._followed.pop(connection.id, None)

    def _follow(self, event: Follow) -> None:
        if event.connection_id in self.connections:
            if event.pid not in self._followers:
                self._events.deliver(Watch(event.pid, 1))
            self._followers.setdefault(event.pid, {}).setdefault(event.connection_id, set()).add(event.run_id)
            self._followed[event.connection_id].add(event.pid)

    def _unfollow(self, connection_id: str, pid: str) -> None:
        self._followed[connection_id].discard(pid)
        del self._followers[pid][connection_id]
        if not self._followers[pid]:
            del self._followers[pid]
            self._events.deliver(Watch(pid, -1))

    def _announce(self, event: Announce) -> None:
        signal = event.signal
        followers = self._followers.get(signal.pid, {})
        targets = set(followers)
        has_sender = any(runs != {None} for runs in followers.values())
        if isinstance(signal, Finished):
            has_sender = any(signal.run_id in runs for runs in followers.values())
        if not has_sender or isinstance(signal, ApprovalRequested | ApprovalClosed | Exited | NoticePosted):
            targets |= self._listening.get(event.owner_uid, set())
        if targets:
            frame = _frame(signal)
            for connection_id in targets:
                self.connections[connection_id].outbox.put(frame, droppable=isinstance(signal, Stream))
        if isinstance(signal, Finished):
            for connection_id, runs in list(followers.items()):
                runs.discard(signal.run_id)
                if not runs:
                    self._unfollow(connection_id, signal.pid)

    def _show_progress(self, event: Progressing) -> None:
        if connection := self.connections.get(event.connection_id):
            connection.outbox.put(_frame(event.signal), droppable=True)

    def _end_all(self, event: Missed) -> None:
        """A credential may have ended. Clients connect again and catch up, as they do after a restart."""
        for connection in self.connections.values():
            connection.end_soon()

    def _end(self, event: CredentialsEnded) -> None:
        for connection in self.connections.values():
            caller = connection.caller
            if caller is None or connection.id == event.except_connection_id:
                continue
            uid = (caller.sudo_by or caller.account).uid
            credential_ended = caller.token_id == event.token_id if caller.token_id else uid == event.password_of_uid
            if credential_ended or uid == event.uid:
                connection.end_soon()


def _frame(signal: Signal | CallProgress) -> bytes:
    return msgspec.json.encode(SignalFrame(signal.signal, msgspec.Raw(msgspec.json.encode(signal))))


def _client_key(connection: Connection) -> tuple[int, str, str]:
    assert connection.caller and connection.client
    return connection.caller.account.uid, connection.client.role, connection.client.id
