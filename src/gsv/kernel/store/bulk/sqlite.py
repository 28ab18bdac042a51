"""A SQLite file as the source or the target of a copy."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from gsv.base.clock import Clock
from gsv.kernel.store.bulk.layout import Table, create_schema
from gsv.kernel.store.migrations import migrate, newest_format, refuse_newer
from gsv.kernel.store.moved import refuse_moved
from gsv.kernel.store.sqlite.transaction import SqliteTx
from gsv.kernel.store.transaction import Row, Tx, marks
from gsv.kernel.store.upgrade import format_of, open_unchanged
from gsv.protocol.errors import NotFound, Unavailable


class SqliteTables:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path
        self.tx: Tx = SqliteTx(connection, Clock().now_ms())
        self.format: int = self.tx.value("PRAGMA user_version")

    def rows(self, table: Table) -> Iterator[Row]:
        with _explaining(f"Cannot read the table {table.name} of {self._path}"):
            in_order_of_arrival = f"SELECT {table.column_list} FROM {table.name} NOT INDEXED"
            for row in self.tx.each(in_order_of_arrival):  # noqa: UP028 - that would close it after its connection
                yield row

    def last_serial(self, table: Table) -> int:
        if table.serial is None:
            return 0
        remembered = self.tx.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table.name)
        return int(max(remembered or 0, self.tx.value(f"SELECT MAX({table.serial}) FROM {table.name}") or 0))

    def fill(self, table: Table, rows: Iterable[Row], last_serial: int) -> None:
        tx = self.tx
        triggers = tx.all("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?", table.name)
        for name, _ in triggers:
            tx.run(f"DROP TRIGGER {name}")
        tx.run(f"DELETE FROM {table.name}")
        tx.run_many(f"INSERT INTO {table.name} ({table.column_list}) VALUES ({marks(table.columns)})", rows)
        for _, definition in triggers:
            tx.run(definition)
        if last_serial:
            tx.run("DELETE FROM sqlite_sequence WHERE name = ?", table.name)
            tx.run("INSERT INTO sqlite_sequence VALUES (?, ?)", table.name, last_serial)

    def upgrade(self) -> None:
        self.tx.run("COMMIT")
        self.tx.run("PRAGMA foreign_keys=ON")  # as when the kernel migrates
        migrate(self._connection, self._path)
        self.format = newest_format()
        self.tx.run("BEGIN")


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise Unavailable(f"{failure}: {error}. Check the disk that holds it.") from error


@contextmanager
def reading(path: Path) -> Iterator[SqliteTables]:
    """Opens one snapshot, which holds up no writer."""
    refuse_moved(path)
    if not format_of(path):
        raise NotFound(f"There is no installation in {path.parent}. Check GSV_HOME and GSV_DATABASE_URL.")
    with _explaining(f"Cannot read {path}"), closing(open_unchanged(path)) as connection:
        connection.executescript("PRAGMA query_only=ON; BEGIN")
        tables = SqliteTables(connection, path)
        refuse_newer(tables.format, path)
        yield tables


@contextmanager
def creating(path: Path, format_number: int) -> Iterator[SqliteTables]:
    """Creates a new file. It is not flushed, and after a failure it is only good for throwing away."""
    with _explaining(f"Cannot write {path}"), closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous=OFF")
        create_schema(connection, format_number)
        connection.execute("BEGIN")
        yield SqliteTables(connection, path)
        connection.execute("COMMIT")
