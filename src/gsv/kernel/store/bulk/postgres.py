"""A PostgreSQL database as the source or the target of a copy."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg

from gsv.base.clock import Clock
from gsv.kernel.store.backend import Counts
from gsv.kernel.store.bulk.layout import Table, tables_of
from gsv.kernel.store.migrations import newest_format, refuse_newer
from gsv.kernel.store.postgres import presence, server
from gsv.kernel.store.postgres.locks import ENTERING
from gsv.kernel.store.postgres.transaction import PostgresTx
from gsv.kernel.store.postgres.wire import PLANNING, Restart, Wire
from gsv.kernel.store.transaction import Row, Tx, marks
from gsv.protocol.errors import Conflict, NotFound, TooLarge, Unavailable

_LARGE_ROW_BYTES = 2**15  # these are fetched one at a time
_BATCH_BYTES, _BATCH_ROWS = 2**22, 1000
_PATIENT = PLANNING | {"lock_timeout": "0", "idle_in_transaction_session_timeout": "0"}


class PostgresTables:
    def __init__(self, connection: psycopg.Connection[Any], format_number: int) -> None:
        self.format = format_number
        self.tx: Tx = PostgresTx(Wire(connection, Counts()), Clock().now_ms())

    def rows(self, table: Table) -> Iterator[Row]:
        size = " + ".join(["0", *(f'COALESCE(octet_length("{column}"), 0)' for column in table.unbounded)])
        select = f"SELECT {table.column_list} FROM {table.name} WHERE {size}"
        keeps_order = self.tx.value(
            "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass(?) AND attname = 'rowid'", table.name
        )
        yield from self.tx.each(f"{select} < {_LARGE_ROW_BYTES}{' ORDER BY rowid' if keeps_order else ''}")
        self.tx.run(f"DECLARE large_{table.name} NO SCROLL CURSOR FOR {select} >= {_LARGE_ROW_BYTES}")
        while row := self.tx.one(f"FETCH 1 FROM large_{table.name}"):
            yield row
        self.tx.run("CLOSE ALL")

    def last_serial(self, table: Table) -> int:
        if table.serial is None:
            return 0
        sequence = self.tx.value("SELECT pg_get_serial_sequence(?, ?)", table.name, table.serial)
        return int(self.tx.value(f"SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM {sequence}"))

    def fill(self, table: Table, rows: Iterable[Row], last_serial: int) -> None:
        tx = self.tx
        tx.run(f"ALTER TABLE {table.name} DISABLE TRIGGER USER")
        tx.run(f"DELETE FROM {table.name}")
        for batch in _batches(rows):
            try:
                tx.run_many(f"INSERT INTO {table.name} ({table.column_list}) VALUES ({marks(table.columns)})", batch)
            except TooLarge as error:
                key = max((value for row in batch for value in row[:2] if isinstance(value, str)), key=len, default="")
                raise TooLarge(f"{error} It is in the table {table.name}, and may begin {key[:100]!r}.") from error
        tx.run(f"ALTER TABLE {table.name} ENABLE TRIGGER USER")
        if last_serial:
            tx.run("SELECT setval(pg_get_serial_sequence(?, ?), ?)", table.name, table.serial, last_serial)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        if size > _BATCH_BYTES or len(batch) == _BATCH_ROWS:
            yield batch
            batch, size = [], 0
    yield batch


@contextmanager
def _entered(url: str, doing: str) -> Iterator[psycopg.Connection[Any]]:
    """No kernel can set up or upgrade the database until ENTERING is released."""
    with closing(server.connect(url, "gsv copy", **_PATIENT)) as connection:
        try:
            connection.execute(f"SELECT pg_advisory_lock({ENTERING})")
            yield connection
        except (psycopg.Error, Restart) as error:
            raise Unavailable(
                f"Cannot {doing} {server.name_of(url)}: {server.cause_of(error)}. "
                "Check the server, and that the URL's user owns the database. Then try again."
            ) from None


def format_at(url: str) -> int:
    with closing(server.connect(url, "gsv kernel", **_PATIENT)) as connection:
        try:
            return presence.format_of(connection)
        except psycopg.Error as error:
            raise Unavailable(
                f"Cannot read {server.name_of(url)}: {server.cause_of(error)}. "
                "Give gsv a database of its own, which its user owns."
            ) from None


@contextmanager
def reading(url: str) -> Iterator[PostgresTables]:
    """Opens one snapshot, which holds up no kernel but one that has to upgrade the database."""
    with _entered(url, "read") as connection:
        if not (found := presence.format_of(connection)):
            raise NotFound(f"There is no installation in {server.name_of(url)}. Check GSV_DATABASE_URL.")
        refuse_newer(found, server.name_of(url))
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        connection.execute(f"LOCK {', '.join(table.name for table in tables_of(found))} IN ACCESS SHARE MODE")
        connection.execute(f"SELECT pg_advisory_unlock({ENTERING})")
        yield PostgresTables(connection, found)


@contextmanager
def creating(url: str) -> Iterator[PostgresTables]:
    """Creates the newest format. It is one transaction, so a failure leaves the database empty."""
    with _entered(url, "fill") as connection:
        tables = "SELECT MIN(tablename) FROM pg_tables WHERE schemaname = ANY(current_schemas(false))"
        if found := connection.execute(tables).fetchall()[0][0]:
            raise Conflict(
                f"{server.name_of(url)} is not empty (it has the table {found}), so nothing was copied. "
                "Make a new database with `createdb`, and start no kernel on it first."
            )
        connection.execute("BEGIN")
        presence.migrate(connection, server.name_of(url))
        target = PostgresTables(connection, newest_format())
        yield target
        target.tx.run(f"ANALYZE {', '.join(table.name for table in tables_of(target.format))}")
        target.tx.run("COMMIT")
