"""SQLite with one writer thread, which commits all waiting units with one fsync, and a few readers."""

import asyncio
import queue
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from gsv.clock import Clock
from gsv.protocol.errors import Unavailable
from gsv.store import room
from gsv.store.migrations import migrate
from gsv.store.room import NotStored
from gsv.store.transaction import T, Tx, Unit

_READERS = 4
_MAX_BATCH = 256


class _Job(NamedTuple):
    unit: Unit[Any]
    future: asyncio.Future[Any]
    on_waiting: Callable[[NotStored], None] | None


_Outcome = tuple[_Job, Any, Exception | None]


def _connect(path: Path, *pragmas: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, cached_statements=512)
    for pragma in pragmas:
        connection.execute(f"PRAGMA {pragma}")
    return connection


class Database:
    def __init__(
        self, path: Path | str, clock: Clock, publish: Callable[[object], None], is_node: bool = False
    ) -> None:
        """The nodes of a cluster share a database with each other only."""
        if isinstance(path, str):
            raise Unavailable("This release of gsv cannot use PostgreSQL. Unset GSV_DATABASE_URL.")
        self._path, self._clock, self._publish = path, clock, publish
        self._loop = asyncio.get_running_loop()
        try:
            connection = _connect(path, "synchronous=FULL", "fullfsync=ON", "foreign_keys=ON")
            migrate(connection, path)
            connection.execute("PRAGMA journal_mode=WAL")
            connection.execute(f"PRAGMA journal_size_limit={16 * 2**20}")
            self._growth_cap = room.GrowthCap(connection, path)
        except sqlite3.Error as error:
            raise Unavailable(f"Cannot open {path}: {error}. Check the disk, or restore a copy of the file.") from error
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._idle_readers: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        self._readers = ThreadPoolExecutor(_READERS, "gsv-reader")
        self._closed = False
        self._writer = threading.Thread(target=self._serve, args=(connection,), name="gsv-writer", daemon=True)
        self._writer.start()

    def write(self, unit: Unit[T]) -> asyncio.Future[T]:
        """Resolves once the unit is on disk. Cancelling the wait does not stop the unit."""
        if self._closed:
            raise Unavailable("The kernel is stopping, so nothing was stored. Try again when it has restarted.")
        future = self._loop.create_future()
        self._jobs.put(_Job(unit, future, room.on_waiting.get()))
        return future

    def read(self, unit: Unit[T]) -> asyncio.Future[T]:
        """Runs the unit on one snapshot, beside the writer."""
        return self._loop.run_in_executor(self._readers, self._read_snapshot, unit)

    @contextmanager
    def reader(self) -> Iterator[Tx]:
        """For one thread at a time, off the event loop. Each statement sees the latest commit."""
        try:
            connection = self._idle_readers.get_nowait()
        except queue.Empty:
            connection = _connect(self._path, "query_only=ON")
        try:
            with closing(Tx(connection, self._clock.now_ms())) as tx:
                yield tx
        finally:
            connection.rollback()  # an error can leave it on an old snapshot
            self._idle_readers.put(connection)

    async def close(self) -> None:
        self._closed = True
        self._jobs.put(None)
        await asyncio.to_thread(self._readers.shutdown)
        while not self._idle_readers.empty():
            self._idle_readers.get().close()
        await asyncio.to_thread(self._writer.join)

    def _read_snapshot(self, unit: Unit[T]) -> T:
        try:
            with self.reader() as tx, tx.savepoint():
                return unit(tx)
        except StopIteration as error:
            raise _explained(error) from error

    def _serve(self, connection: sqlite3.Connection) -> None:
        with closing(connection):
            while True:
                waiting = [self._jobs.get()]
                while len(waiting) < _MAX_BATCH and not self._jobs.empty():
                    waiting.append(self._jobs.get())
                if batch := [job for job in waiting if job]:
                    self._loop.call_soon_threadsafe(self._deliver, *self._commit(connection, batch))
                if None in waiting:
                    return

    def _commit(self, connection: sqlite3.Connection, batch: list[_Job]) -> tuple[list[_Outcome], list[object]]:
        tx = Tx(connection, self._clock.now_ms())
        outcomes: list[_Outcome] = []
        try:
            self._growth_cap.refresh()
            connection.execute("BEGIN IMMEDIATE")
            for job in batch:
                try:
                    with tx.savepoint():
                        result = job.unit(tx)
                    outcomes.append((job, result, None))
                except Exception as error:  # noqa: BLE001 - its caller gets it
                    outcomes.append((job, None, _explained(error)))
                if tx.lost_by:
                    raise tx.lost_by
            connection.execute("COMMIT")
        except Exception as error:  # noqa: BLE001 - every waiting unit gets it
            connection.rollback()
            return [(job, None, _explained(error)) for job in batch], []
        return outcomes, tx.events

    def _deliver(self, outcomes: list[_Outcome], events: list[object]) -> None:
        for job, result, error in outcomes:
            if isinstance(error, NotStored):
                self._growth_cap.forget()
            if job.future.cancelled():
                continue
            if isinstance(error, NotStored) and job.on_waiting:
                job.on_waiting(error)
                self._loop.call_later(room.RETRY_SECONDS, self._offer_again, job, error)
            elif error:
                job.future.set_exception(error)
            else:
                job.future.set_result(result)
        for event in events:
            self._publish(event)

    def _offer_again(self, job: _Job, refusal: NotStored) -> None:
        if job.future.cancelled():
            return
        if self._closed:
            job.future.set_exception(refusal)
        else:
            self._jobs.put(job)


def _explained(error: Exception) -> Exception:
    if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
        return NotStored(str(error))
    if isinstance(error, StopIteration):  # a future cannot carry one, and would never resolve
        return RuntimeError("A unit of work raised StopIteration")
    return error
