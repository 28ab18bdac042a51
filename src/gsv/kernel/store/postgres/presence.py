"""A kernel's right to a database: it has the newest format, and no kernel uses it but the nodes of one cluster."""

import select
import threading
import time
from typing import Any

import psycopg

from gsv.kernel.store import migrations
from gsv.kernel.store.postgres import dialect, server
from gsv.kernel.store.postgres.locks import ENTERING, PRESENT
from gsv.protocol.errors import Conflict, Unavailable

_LEAVING_SECONDS = 1  # the server needs a moment to notice that a kernel was killed


def format_of(connection: psycopg.Connection[Any]) -> int:
    """Returns 0 if nothing is stored yet."""
    has_table = _value(connection, "SELECT to_regclass('gsv_format')")
    return int(_value(connection, "SELECT version FROM gsv_format")) if has_table else 0


def migrate(connection: psycopg.Connection[Any], name: str) -> None:
    """Applies all that are pending, or none."""
    with connection.transaction():
        found = format_of(connection)
        migrations.refuse_newer(found, name)
        if not found:
            connection.execute("CREATE TABLE gsv_format AS SELECT 0 AS version")
        for script in migrations.scripts()[found:]:
            connection.execute(dialect.schema(script))
        connection.execute("UPDATE gsv_format SET version = %s", [migrations.newest_format()])


class Presence:
    def __init__(self, url: str, is_node: bool) -> None:
        self._url, self._name, self._is_node = url, server.name_of(url), is_node
        self._lock = threading.Lock()
        self._enter()

    def confirm(self) -> None:
        """The right ends with its connection, as when the server restarts, and someone else may have it since."""
        with self._lock:
            if self._connection.closed or self._hang_up.poll(0):
                self._connection.close()
                self._enter()

    def close(self) -> None:
        self._connection.close()

    def _enter(self) -> None:
        # A node that freezes in here must not keep the others from starting.
        patience = {"idle_session_timeout": "4s", "idle_in_transaction_session_timeout": "4s"} if self._is_node else {}
        self._connection = connection = server.connect(self._url, "gsv kernel", lock_timeout="0", **patience)
        try:
            connection.execute(f"SELECT pg_advisory_lock({ENTERING})")
            self._claim()
            connection.execute("DELETE FROM receipts WHERE at < now() - interval '30 days'")
            connection.execute(f"SET idle_session_timeout = 0; SELECT pg_advisory_unlock({ENTERING})")
        except BaseException as error:
            was_lost = connection.broken
            connection.close()
            if not isinstance(error, psycopg.Error):
                raise
            if was_lost:
                raise server.Unreachable(self._name, server.cause_of(error)) from None
            raise Unavailable(
                f"Cannot set up {self._name}: {server.cause_of(error)}. It was left untouched. "
                "Give gsv a database of its own, which its user owns."
            ) from None
        self._hang_up = select.poll()
        self._hang_up.register(connection.fileno(), select.POLLIN)

    def _claim(self) -> None:
        found = format_of(self._connection)
        migrations.refuse_newer(found, self._name)
        if not self._take("pg_try_advisory_lock_shared" if self._is_node else "pg_try_advisory_lock"):
            raise Conflict(
                f"Another kernel is using {self._name}. Stop it first, or make a cluster of them: "
                "set GSV_TEMPORAL_ADDRESS for each."
            )
        if found < migrations.newest_format():
            if not self._take("pg_try_advisory_lock"):
                raise Conflict(
                    f"This release has to upgrade {self._name}, which nodes of an older one are using. "
                    "It was left untouched: stop them all first."
                )
            migrate(self._connection, self._name)
            self._connection.execute(f"SELECT pg_advisory_unlock({PRESENT})")

    def _take(self, function: str) -> bool:
        deadline = time.monotonic() + _LEAVING_SECONDS
        while not _value(self._connection, f"SELECT {function}({PRESENT})"):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True


def _value(connection: psycopg.Connection[Any], sql: str) -> Any:
    return connection.execute(sql).fetchall()[0][0]
