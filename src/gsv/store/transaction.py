"""What a unit of work sees: SQL, the time, and events that are published once it commits."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import Any, TypeVar

from gsv.store.room import NotStored

Row = tuple[Any, ...]


class Tx:
    __slots__ = ("_connection", "_cursors", "events", "lost_by", "now")

    def __init__(self, connection: sqlite3.Connection, now: int) -> None:
        self._connection = connection
        self.now = now  # milliseconds
        self.events: list[object] = []
        self.lost_by: Exception | None = None  # why SQLite has rolled everything back, if it has
        self._cursors: list[sqlite3.Cursor] = []

    def run(self, sql: str, *parameters: object) -> int:
        """Returns the number of rows changed."""
        return self._connection.execute(sql, parameters).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def all(self, sql: str, *parameters: object) -> list[Row]:
        return self._connection.execute(sql, parameters).fetchall()

    def each(self, sql: str, *parameters: object) -> Iterator[Row]:
        """For reading units only."""
        self._cursors.append(self._connection.execute(sql, parameters))
        return self._cursors[-1]

    def close(self) -> None:
        """A cursor that was not read to its end would pin the connection to an old snapshot."""
        for cursor in self._cursors:
            cursor.close()

    def one(self, sql: str, *parameters: object) -> Row | None:
        rows = self.all(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.all(sql, *parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.all(sql, *parameters)]

    def emit(self, event: object) -> None:
        self.events.append(event)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """An exception takes back the block's changes and events."""
        emitted = len(self.events)
        self._connection.execute("SAVEPOINT unit")
        try:
            yield
        except BaseException as error:
            del self.events[emitted:]
            if self._stands(error):
                self._connection.execute("ROLLBACK TO unit")
            raise
        finally:
            if self._stands(None):
                self._connection.execute("RELEASE unit")

    def _stands(self, error: BaseException | None) -> bool:
        if not self._connection.in_transaction:
            self.lost_by = error if isinstance(error, Exception) else NotStored("the database rolled everything back")
            self._connection.execute("BEGIN")  # or a unit that goes on would commit by itself, without its events
        return self.lost_by is None


T = TypeVar("T")
Unit = Callable[[Tx], T]
"""A plain function of a transaction, with no other side effect."""


def marks(values: Sized) -> str:
    """Placeholders for `IN (...)` or `VALUES (...)`."""
    return ",".join("?" * len(values))
