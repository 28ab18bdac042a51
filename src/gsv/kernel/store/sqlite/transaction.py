import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from gsv.kernel.store.room import NotStored
from gsv.kernel.store.transaction import Row, Tx


class SqliteTx(Tx):
    __slots__ = ("_connection", "_cursors", "_is_blank")
    dialect = "sqlite"

    def __init__(self, connection: sqlite3.Connection, now: int, *, has_just_begun: bool = False) -> None:
        super().__init__(now)
        self._connection = connection
        self._cursors: list[sqlite3.Cursor] = []
        self._is_blank = has_just_begun  # a write transaction in which no statement has run

    def run(self, sql: str, *parameters: object) -> int:
        self._is_blank = False
        return self._connection.execute(sql, parameters).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._is_blank = False
        self._connection.executemany(sql, rows)

    def all(self, sql: str, *parameters: object) -> list[Row]:
        self._is_blank = False
        return self._connection.execute(sql, parameters).fetchall()

    def each(self, sql: str, *parameters: object) -> Iterator[Row]:
        self._cursors.append(self._connection.execute(sql, parameters))
        return self._cursors[-1]

    def close(self) -> None:
        """A cursor that was not read to its end would pin the connection to an old snapshot."""
        for cursor in self._cursors:
            cursor.close()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A savepoint makes SQLite copy each page before it changes it. At the start, beginning again does as well."""
        emitted, is_start = len(self.events), self._is_blank
        if not is_start:
            self._connection.execute("SAVEPOINT unit")
        try:
            yield
        except BaseException as error:
            del self.events[emitted:]
            if self._stands(error):
                for sql in ("ROLLBACK", "BEGIN IMMEDIATE") if is_start else ("ROLLBACK TO unit",):
                    self._connection.execute(sql)
                self._is_blank = is_start
            raise
        finally:
            if self._stands(None) and not is_start:
                self._connection.execute("RELEASE unit")

    def _stands(self, error: BaseException | None) -> bool:
        if not self._connection.in_transaction:
            self.lost_by = error if isinstance(error, Exception) else NotStored("the database rolled everything back")
            self._connection.execute("BEGIN")  # or a unit that goes on would commit by itself, without its events
        return self.lost_by is None
