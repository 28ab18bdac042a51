"""Sends events to the other nodes. Those of a commit go with it, and the rest on a connection of their own."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Any

import psycopg

from gsv.daemon.cluster import payloads
from gsv.daemon.cluster.interest import is_delta
from gsv.daemon.cluster.payloads import Routed
from gsv.kernel.events import Announce
from gsv.kernel.store.postgres import server
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Unavailable

log = logging.getLogger(__name__)

_DELTA_SECONDS = 0.025  # deltas that follow others within this time travel together
_RETRY_SECONDS = 0.5
_NOTIFY_ALL = "SELECT count(pg_notify(channel, payload)) FROM unnest(%b::text[], %b::text[]) AS _(channel, payload)"


class Sender:
    """While its connection is down, a run's progress is dropped. The rest waits, and does no harm if it comes twice."""

    def __init__(self, url: str, node_id: str, routes: Callable[[object], list[Routed]]) -> None:
        self._url, self._node_id, self._routes = url, node_id, routes
        self._waiting: deque[Routed] = deque()
        self._any, self._urgent, self._sending = threading.Event(), threading.Event(), threading.Lock()
        self._connection: psycopg.Connection[Any] | None = None
        self._is_closed = self._is_down = False
        self._thread = threading.Thread(target=self._serve, name="gsv-sender", daemon=True)
        self._thread.start()

    def send(self, event: object) -> None:
        if not (self._is_down and isinstance(event, Announce)) and (routed := self._routes(event)):
            self._waiting.extend(routed)
            self._any.set()
            if not is_delta(event):
                self._urgent.set()

    def send_with_commit(self, tx: Tx) -> None:
        if tx.events and not self._is_down:
            self._flush()  # an answer's deltas must arrive before its end does
        if wanted := [routed for event in tx.events for routed in self._routes(event)]:
            tx.run_many("SELECT pg_notify(?, ?)", payloads.pack(self._node_id, wanted))

    def close(self) -> None:
        """This call blocks."""
        self._is_closed = True
        self._any.set()
        self._urgent.set()
        self._thread.join()
        with self._sending:
            self._disconnect()

    def _serve(self) -> None:
        while not self._is_closed:
            self._any.wait(_RETRY_SECONDS if self._is_down else None)
            self._any.clear()
            self._urgent.clear()
            try:
                self._flush()
            except Exception:  # the thread must go on for the events after these
                log.exception("Some events could not be sent to the other nodes")
            self._urgent.wait(_DELTA_SECONDS)

    def _flush(self) -> None:
        with self._sending:
            events = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if not events and not self._is_down:
                return
            packed = list(payloads.pack(self._node_id, events))
            try:
                self._notify(packed)
                self._is_down = False
            except (psycopg.Error, Unavailable) as error:
                if not self._is_down:
                    log.warning("Events wait to be sent to the other nodes: %s", server.cause_of(error))
                    self._any.set()
                self._is_down = True
                self._disconnect()
                self._waiting.extendleft(each for each in reversed(events) if not isinstance(each[1], Announce))

    def _notify(self, packed: list[tuple[str, str]]) -> None:
        self._connection = self._connection or server.connect(self._url, "gsv sender", synchronous_commit="off")
        self._connection.execute(_NOTIFY_ALL, ([channel for channel, _ in packed], [text for _, text in packed]))

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
