"""Events, delivered on the event loop in commit order. In a cluster, the `Shared` ones reach every node."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import Struct

from gsv.protocol.signals import CallProgress, Signal

log = logging.getLogger(__name__)
E = TypeVar("E")

Subject = str | int  # a process by its pid, or all of a person's by their uid
_Listeners = dict[type, list[Callable[[Any], None]]]


class Shared(Struct):
    """An event that other nodes get too. Its fields must survive MessagePack, and its class name must be unique."""


class Addressed(Shared):
    """An event that goes to one node only."""

    to_node: str


class Announce(Shared):
    """A signal for the connections of one person."""

    owner_uid: int
    signal: Signal


class CredentialsEnded(Shared):
    """Connections made with this token, as this account, or with this account's password must close."""

    token_id: str | None = None
    uid: int | None = None
    password_of_uid: int | None = None
    except_connection_id: str | None = None


class Missed(Struct):
    """This node may have missed events of the others, so whatever relies on them must start again from the rows."""


class NodeLost(Shared):
    """It has stopped or gone silent. If it was only frozen, it comes back under the same id."""

    node_id: str


class Follow(Struct):
    """A connection wants a process's signals: until `run_id` finishes, or for good."""

    connection_id: str
    pid: str
    run_id: str | None = None


class Progressing(Struct):
    """A syscall that came over this connection has progress to show."""

    connection_id: str
    signal: CallProgress


class Watch(Struct):
    """Someone on this node begins (1) or ceases (-1) to listen. Other nodes send only the progress that is watched."""

    subject: Subject
    change: int


class Events:
    def __init__(self) -> None:
        self._listeners: _Listeners = defaultdict(list)
        self._remote_listeners: _Listeners = defaultdict(list)
        self.pass_on: Callable[[object], None] | None = None  # to the other nodes
        # It blocks until the events of all that other nodes have committed are delivered, and says whether they were.
        self.catch_up: Callable[[], bool] = lambda: True

    def subscribe(self, kind: type[E], listener: Callable[[E], None]) -> None:
        self.subscribe_local(kind, listener)
        self.subscribe_remote(kind, listener)

    def subscribe_local(self, kind: type[E], listener: Callable[[E], None]) -> None:
        self._listeners[kind].append(listener)

    def subscribe_remote(self, kind: type[E], listener: Callable[[E], None]) -> None:
        self._remote_listeners[kind].append(listener)

    def publish(self, event: object) -> None:
        if self.pass_on:
            self.pass_on(event)
        _call(self._listeners, event)

    def deliver(self, event: object) -> None:
        """Delivers to this node alone. A commit tells the others itself."""
        _call(self._listeners, event)

    def receive(self, event: object) -> None:
        _call(self._remote_listeners, event)

    @contextmanager
    def watching(self, subject: Subject) -> Iterator[None]:
        self.deliver(Watch(subject, 1))
        try:
            yield
        finally:
            self.deliver(Watch(subject, -1))


def _call(listeners: _Listeners, event: object) -> None:
    for listener in listeners[type(event)]:
        try:
            listener(event)
        except Exception:  # the commit stands, and the other listeners still need it
            log.exception("A listener failed on %s", type(event).__name__)
