import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from gsv.store.room import NotStored
from gsv.store.transaction import Row, Tx


class SqliteTx(Tx):
    __slots__ = ("_connection", "_cursors")
    dialect = "sqlite"

    def __init__(self, connection: sqlite3.Connection, now: int) -> None:
        super().__init__(now)
        self._connection = connection
        self._cursors: list[sqlite3.Cursor] = []

    def run(self, sql: str, *parameters: object) -> int:
        return self._connection.execute(sql, parameters).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def all(self, sql: str, *parameters: object) -> list[Row]:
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
