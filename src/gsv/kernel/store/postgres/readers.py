"""Connections that only read. They are lent for one snapshot or one statement, so a few serve many scripts."""

import queue
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain, islice
from weakref import WeakSet

from gsv.kernel.store.backend import Counts
from gsv.kernel.store.postgres import server
from gsv.kernel.store.postgres.transaction import ROWS_FETCHED_TOGETHER, PostgresTx
from gsv.kernel.store.postgres.wire import PLANNING, Restart, Wire
from gsv.kernel.store.transaction import Row, Tx
from gsv.protocol.errors import Unavailable

_LONE_STATEMENTS_AT_ONCE = 4
_KEPT_IDLE = 8
_SETTINGS = PLANNING | {"default_transaction_read_only": "on", "default_transaction_isolation": "repeatable read"}


class Readers:
    def __init__(self, url: str, counts: Counts) -> None:
        self._url, self._counts = url, counts
        self._idle: queue.LifoQueue[Wire] = queue.LifoQueue()
        self._turns = threading.Semaphore(_LONE_STATEMENTS_AT_ONCE)

    @contextmanager
    def snapshot(self, now: int) -> Iterator[Tx]:
        with self._lent() as wire:
            wire.control("BEGIN")
            try:
                yield PostgresTx(wire, now)
            except GeneratorExit:  # perhaps on the event loop, which must not wait for the server
                wire.close()
                raise
            finally:
                with suppress(Restart):  # a connection that is gone has no transaction to end
                    wire.control("ROLLBACK")
                    wire.exchange()

    @contextmanager
    def lone_statement(self, now: int) -> Iterator[Tx]:
        with self._turns, self._lent() as wire:
            yield PostgresTx(wire, now)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    @contextmanager
    def _lent(self) -> Iterator[Wire]:
        wire = self._take()
        try:
            yield wire
        except Restart as lost:
            wire.close()
            raise Unavailable(f"The connection to PostgreSQL was lost ({lost}). Try again.") from None
        finally:
            if self._idle.qsize() < _KEPT_IDLE and wire.is_open():
                self._idle.put(wire)
            else:
                wire.close()

    def _take(self) -> Wire:
        while True:
            try:
                wire = self._idle.get_nowait()
            except queue.Empty:
                return Wire(server.connect(self._url, "gsv reader", **_SETTINGS), self._counts)
            if wire.is_reusable():
                return wire
            wire.close()


class LatestTx(Tx):
    """Each statement sees the latest commit. Between statements it holds a connection only for an unfinished `each`."""

    __slots__ = ("_cursors", "_readers")
    dialect = "postgres"

    def __init__(self, readers: Readers, now: int) -> None:
        super().__init__(now)
        self._readers = readers
        self._cursors: WeakSet[Generator[Row]] = WeakSet()  # one that is dropped closes itself

    def run(self, sql: str, *parameters: object) -> int:
        with self._readers.lone_statement(self.now) as tx:
            return tx.run(sql, *parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._readers.lone_statement(self.now) as tx:
            tx.run_many(sql, rows)

    def all(self, sql: str, *parameters: object) -> list[Row]:
        with self._readers.lone_statement(self.now) as tx:
            return tx.all(sql, *parameters)

    def each(self, sql: str, *parameters: object) -> Iterator[Row]:
        cursor = self._streamed(sql, parameters)
        self._cursors.add(cursor)
        return cursor

    def savepoint(self) -> AbstractContextManager[None]:
        return nullcontext()

    def close(self) -> None:
        for cursor in self._cursors:
            cursor.close()

    def _streamed(self, sql: str, parameters: Sequence[object]) -> Generator[Row]:
        with self._readers.snapshot(self.now) as tx:
            rows = tx.each(sql, *parameters)
            first = list(islice(rows, ROWS_FETCHED_TOGETHER))
            if len(first) == ROWS_FETCHED_TOGETHER:
                yield from chain(first, rows)
                return
        yield from first
