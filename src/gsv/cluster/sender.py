"""Sends events to the other nodes. Those of a commit go with it, and the rest on a connection of their own."""

import logging
import select
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import psycopg

from gsv.cluster import parcels
from gsv.cluster.interest import is_delta
from gsv.cluster.parcels import Routed
from gsv.kernel.events import Missed
from gsv.protocol.errors import Unavailable
from gsv.store.postgres import server
from gsv.store.transaction import Tx

log = logging.getLogger(__name__)

_DELTA_SECONDS = 0.025  # deltas that follow others within this time travel together
_RETRY_SECONDS = 1
_MISSED: Routed = (parcels.EVERYONE, Missed())
_NOTIFY_ALL = "SELECT count(pg_notify(channel, payload)) FROM unnest(%b::text[], %b::text[]) AS _(channel, payload)"


class Sender:
    def __init__(self, url: str, node_id: str, routes: Callable[[object], list[Routed]]) -> None:
        self._url, self._node_id, self._routes = url, node_id, routes
        self._waiting: deque[Routed] = deque()
        self._any, self._urgent, self._sending = threading.Event(), threading.Event(), threading.Lock()
        self._connection: psycopg.Connection[Any] | None = None
        self._is_closed = self._has_failed = False
        self._thread = threading.Thread(target=self._serve, name="gsv-sender", daemon=True)
        self._thread.start()

    def send(self, event: object) -> None:
        if routed := self._routes(event):
            self._waiting.extend(routed)
            self._any.set()
            if not is_delta(event):
                self._urgent.set()

    def send_with_commit(self, tx: Tx) -> None:
        if tx.events and not self._has_failed:
            self._flush()  # an answer's deltas must arrive before its end does
        if wanted := [routed for event in tx.events for routed in self._routes(event)]:
            missed = [_MISSED] * self._has_failed
            tx.run_many("SELECT pg_notify(?, ?)", parcels.pack(self._node_id, [*missed, *wanted]))

    def close(self) -> None:
        """It blocks."""
        self._is_closed = True
        self._any.set()
        self._urgent.set()
        self._thread.join()

    def _serve(self) -> None:
        while self._any.wait(_RETRY_SECONDS if self._has_failed else None) or self._has_failed:
            is_last = self._is_closed
            self._any.clear()
            self._urgent.clear()
            self._flush()
            if is_last or self._is_closed:
                break
            self._urgent.wait(_DELTA_SECONDS)
        with self._sending:
            self._disconnect()

    def _flush(self) -> None:
        with self._sending:
            events = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if self._has_failed:
                events.insert(0, _MISSED)
            if not events:
                return
            channels, payloads = zip(*parcels.pack(self._node_id, events), strict=True)
            try:
                self._connected().execute(_NOTIFY_ALL, (list(channels), list(payloads)))
                self._has_failed = False
            except (psycopg.Error, Unavailable) as error:
                if not self._has_failed:
                    log.warning("Events did not reach the other nodes: %s", server.cause_of(error))
                self._has_failed = True
                self._disconnect()

    def _connected(self) -> psycopg.Connection[Any]:
        if self._connection and _has_hung_up(self._connection):  # while it was idle, so nothing was lost
            self._disconnect()
        self._connection = self._connection or server.connect(self._url, "gsv sender", synchronous_commit="off")
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _has_hung_up(connection: psycopg.Connection[Any]) -> bool:
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    return bool(poller.poll(0))
