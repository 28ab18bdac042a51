"""Receives the other nodes' events. PostgreSQL keeps none for a listener that is away, so each gap is reported."""

import logging
import threading
from collections.abc import Callable
from typing import Any

import psycopg

from gsv.daemon.cluster import payloads
from gsv.kernel.events import Shared
from gsv.kernel.store.postgres import server
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Unavailable

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.2  # how soon it notices that it is closed
_RETRY_SECONDS = 1
_NAME = "gsv listener "  # a connection's name is this and the node's id


def listening_nodes(tx: Tx) -> list[str]:
    sql = "SELECT application_name FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE ?"
    return [name.removeprefix(_NAME) for name in tx.column(sql, f"{_NAME}%")]


class Listener:
    """Creating it and closing it block. It calls back on its own thread. `on_gap` is told if the gap goes on."""

    def __init__(
        self, url: str, node_id: str, on_events: Callable[[str, list[Shared]], object], on_gap: Callable[[bool], object]
    ) -> None:
        self._url, self._node_id, self._on_events, self._on_gap = url, node_id, on_events, on_gap
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._serve, args=(self._connect(),), name="gsv-listener", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _connect(self) -> psycopg.Connection[Any]:
        # The server drops a listener that is frozen, for which it would otherwise keep every notification.
        connection = server.connect(self._url, _NAME + self._node_id, tcp_user_timeout="30s")
        connection.execute(f'LISTEN "{payloads.EVERYONE}"; LISTEN "{self._node_id}"')
        return connection

    def _serve(self, connection: psycopg.Connection[Any] | None) -> None:
        while connection:
            try:
                with connection:
                    self._listen(connection)
            except psycopg.Error as error:
                log.warning("Lost the other nodes' events: %s", server.cause_of(error))
            except Exception:
                log.exception("Another node sent what this one cannot read. Run the same release on all.")
            connection = self._reconnect()

    def _listen(self, connection: psycopg.Connection[Any]) -> None:
        unpacker = payloads.Unpacker(self._node_id)
        while not self._closed.is_set():
            for notification in connection.notifies(timeout=_LOOK_SECONDS):
                if batch := unpacker.add(notification.payload, notification.channel):
                    self._on_events(*batch)

    def _reconnect(self) -> psycopg.Connection[Any] | None:
        while not self._closed.is_set():
            try:
                connection = self._connect()
            except (psycopg.Error, Unavailable):  # the loss was logged
                self._on_gap(True)
                self._closed.wait(_RETRY_SECONDS)
            else:
                self._on_gap(False)
                return connection
        return None
