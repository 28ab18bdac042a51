from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from itertools import islice

import psycopg
from psycopg.pq.abc import PGresult

from gsv.kernel.store.postgres import values
from gsv.kernel.store.postgres.wire import Restart, Wire
from gsv.kernel.store.transaction import Row, Tx
from gsv.protocol.errors import TooLarge

_ROWS_SENT_TOGETHER = 1000
ROWS_FETCHED_TOGETHER = 256


class _Savepoint(Enum):
    UNSENT = auto()  # no statement has run in it yet
    SENT = auto()
    SHARED = auto()  # it began where the one around it did, so the server needs only that one


class PostgresTx(Tx):
    """An open transaction. Each statement is one round trip, and a savepoint is none."""

    __slots__ = ("_cursors", "_failed", "_savepoints", "_wire")
    dialect = "postgres"

    def __init__(self, wire: Wire, now: int) -> None:
        super().__init__(now)
        self._wire = wire
        self._savepoints: list[_Savepoint] = []
        self._failed: Exception | None = None  # the server takes nothing more until a savepoint is rolled back
        self._cursors = 0

    def run(self, sql: str, *parameters: object) -> int:
        return self._execute(sql, [values.encode(parameters)]).command_tuples or 0

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        encoded = map(values.encode, rows)
        while some := list(islice(encoded, _ROWS_SENT_TOGETHER)):
            self._execute(sql, some)

    def all(self, sql: str, *parameters: object) -> list[Row]:
        return self._wire.rows(self._execute(sql, [values.encode(parameters)]))

    def each(self, sql: str, *parameters: object) -> Iterator[Row]:
        self._cursors += 1
        cursor = f"c{self._cursors}_{abs(hash(sql))}"  # a prepared FETCH must always give the same columns
        self.run(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}", *parameters)
        return self._fetched(cursor)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.require_sound()
        emitted = len(self.events)
        self._savepoints.append(_Savepoint.UNSENT)
        try:
            yield
            self.require_sound()
        except BaseException:
            del self.events[emitted:]
            if self._savepoints[-1] is not _Savepoint.UNSENT:
                self._control("ROLLBACK TO unit")
                self._failed = None
            raise
        finally:
            if self._savepoints.pop() is _Savepoint.SENT:
                self._control("RELEASE unit")

    def require_sound(self) -> None:
        """Raises again what a unit has swallowed."""
        if failure := self.lost_by or self._failed:
            raise failure

    def _fetched(self, cursor: str) -> Iterator[Row]:
        while True:
            rows = self.all(f"FETCH {ROWS_FETCHED_TOGETHER} FROM {cursor}")
            yield from rows
            if len(rows) < ROWS_FETCHED_TOGETHER:
                return

    def _control(self, sql: str) -> None:
        if not self.lost_by:
            try:
                self._wire.control(sql)
            except Restart as restart:
                self.lost_by = restart
                raise

    def _send_savepoints(self) -> None:
        first = self._savepoints.index(_Savepoint.UNSENT)
        self._savepoints[first:] = [_Savepoint.SENT] + [_Savepoint.SHARED] * (len(self._savepoints) - first - 1)
        self._control("SAVEPOINT unit")

    def _execute(self, sql: str, each_with: list[values.Encoded]) -> PGresult:
        self.require_sound()
        if _Savepoint.UNSENT in self._savepoints:
            self._send_savepoints()
        try:
            for parameters in each_with:
                self._wire.queue(sql, parameters)
            return self._wire.exchange()[-1]
        except Restart as restart:
            self.lost_by = restart
            raise
        except psycopg.errors.ProgramLimitExceeded as error:
            self._failed = TooLarge(f"A name or path is too long for PostgreSQL ({error}). Use a shorter one.")
            raise self._failed from error
        except psycopg.Error as error:
            self._failed = error
            raise
