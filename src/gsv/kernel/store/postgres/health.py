"""What a client can tell of a database's soundness."""

from contextlib import closing
from typing import Any

import psycopg
from psycopg import sql

from gsv.kernel.store.health import Health
from gsv.kernel.store.migrations import refuse_newer
from gsv.kernel.store.postgres import server
from gsv.kernel.store.postgres.presence import format_of
from gsv.protocol.errors import Unavailable

_WHOLE_ROWS = {"enable_indexonlyscan": "off", "enable_indexscan": "off", "enable_bitmapscan": "off"}
_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
_FACTS = (
    "SELECT pg_database_size(current_database()), current_setting('transaction_read_only'), current_setting('fsync')"
)


def examine(url: str) -> Health | None:
    name = server.name_of(url)
    try:
        with closing(server.connect(url, "gsv doctor", lock_timeout="10s", **_WHOLE_ROWS)) as connection:
            return _examine(connection, name)
    except psycopg.Error as error:
        raise Unavailable(f"Cannot read {name}: {server.cause_of(error)}. See the server's log.") from None


def _examine(connection: psycopg.Connection[Any], name: str) -> Health | None:
    ((size, is_read_only, flushes),) = connection.execute(_FACTS).fetchall()
    if is_read_only == "on":
        raise Unavailable(f"{name} is read-only. Point GSV_DATABASE_URL at a primary server that takes writes.")
    if not (found_format := format_of(connection)):
        return None
    refuse_newer(found_format, name)
    found = Health(name, size, "every table can be read", is_durable=flushes == "on")
    try:
        for (table,) in connection.execute(_TABLES).fetchall():
            connection.execute(sql.SQL("SELECT COUNT(*) FROM {}").format(sql.Identifier(table)))
    except psycopg.errors.DataCorrupted as error:
        return found._replace(damage=server.cause_of(error))
    return found
