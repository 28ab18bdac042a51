"""Commits batches under SERIALIZABLE, which is the guarantee. The locks taken here only keep conflicts rare."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg

from gsv.base.clock import Clock
from gsv.kernel.store.backend import Counts
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.postgres import server
from gsv.kernel.store.postgres.locks import LANES, WRITING
from gsv.kernel.store.postgres.presence import Presence
from gsv.kernel.store.postgres.transaction import PostgresTx
from gsv.kernel.store.postgres.wire import PLANNING, Conflicted, Disconnected, Restart, Wire
from gsv.kernel.store.room import NotStored
from gsv.kernel.store.transaction import T, Unit
from gsv.protocol.errors import Conflict, SyscallError, Unavailable

NAME = "gsv writer"
CHECK_THE_SERVER = "Check the PostgreSQL server and its disk, then try again."

_CONFLICTS_BEFORE_ALONE = 2
_CONNECTIONS_TRIED = 3
_SLOW_CPU_SECONDS = 0.5
_RECONNECT_SECONDS = 5
_RECEIPT_SECONDS = 30  # for the server to come back and say whether a commit went through
_SETTINGS = PLANNING | {"lock_timeout": "500ms", "idle_in_transaction_session_timeout": "0"}
_AMONG_NODES = {"idle_in_transaction_session_timeout": "4s", "tcp_user_timeout": "4s"}

# No timeout covers a node that stopped in the middle of a message, and its writers that wait for a lock would each
# hold it for a timeout of their own. So whoever is kept waiting ends them together.
_EVICT_FROZEN = f"""
    WITH busy AS (
        SELECT * FROM pg_stat_activity
        WHERE datname = current_database() AND usename = session_user AND starts_with(application_name, '{NAME} ')
        AND application_name != current_setting('application_name')
        AND state != 'idle' AND wait_event_type IN ('Client', 'Lock'))
    SELECT pg_terminate_backend(pid) FROM busy WHERE application_name IN (
        SELECT application_name FROM busy WHERE wait_event_type = 'Client' AND state_change < now() - interval '3s')
"""
# For work that was taken for frozen because it computed for so long, as in indexing a huge note.
_ALLOW_SLOW_WORK = """
    SELECT set_config('idle_in_transaction_session_timeout', '2min', TRUE),
        set_config('application_name', 'gsv slow writer', TRUE)
"""
# A transaction that has written nothing leaves none, and so needs no fsync.
_LEAVE_RECEIPT = """
    INSERT INTO receipts SELECT ?, ?, now() WHERE pg_current_xact_id_if_assigned() IS NOT NULL
    ON CONFLICT (writer) DO UPDATE SET serial = excluded.serial, at = excluded.at
"""
_NEVER_UNSYNCED = (
    "SELECT set_config('synchronous_commit', 'on', FALSE) WHERE current_setting('synchronous_commit') = 'off'"
)


class OutcomeUnknown(Unavailable):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The connection to PostgreSQL was lost during a commit ({cause}), so the change may or may not have "
            "been stored. Look before you try it again."
        )


def connect(url: str, kernel_id: str, is_node: bool, counts: Counts) -> Wire:
    wire = Wire(server.connect(url, f"{NAME} {kernel_id}", **_SETTINGS | (_AMONG_NODES if is_node else {})), counts)
    wire.ask(_NEVER_UNSYNCED)
    return wire


class PostgresWriter:
    def __init__(self, new_wire: Callable[[], Wire], presence: Presence, clock: Clock, counts: Counts) -> None:
        self._new_wire, self._presence, self._clock, self._counts = new_wire, presence, clock, counts
        self._wire: Wire | None = None
        self._unreachable_since: float | None = None
        self._id, self._serial = new_id("writer"), 0

    def transact(self, lane: int, work: Unit[T]) -> T:
        conflicts = connections = 0
        is_slow = False
        while True:
            began = time.thread_time()
            try:
                wire = self._connected(_RECONNECT_SECONDS)
                result = self._run(wire, lane, work, conflicts >= _CONFLICTS_BEFORE_ALONE, is_slow)
                self._commit(wire, lane)
                return result
            except Conflicted:
                conflicts += 1
                self._counts.conflicts += 1
            except Disconnected as lost:
                is_slow = is_slow or time.thread_time() - began > _SLOW_CPU_SECONDS
                if (connections := connections + 1) == _CONNECTIONS_TRIED:
                    raise NotStored(f"the connection to PostgreSQL was lost ({lost})", CHECK_THE_SERVER) from None
            except server.Unreachable as error:
                raise NotStored("the database is out of reach", error.message) from None
            except Conflict as error:  # the other kernel may be this one's old connection, which will time out
                raise NotStored("this kernel was cut off from the database", error.message) from None

    def close(self) -> None:
        if self._wire:
            self._wire.close()

    def _connected(self, patience_seconds: float) -> Wire:
        """Waits out a restart of the server. Through a longer outage, it fails at once."""
        while True:
            try:
                self._presence.confirm()
                if not self._wire or not self._wire.is_reusable():
                    self.close()
                    self._wire = self._new_wire()
                self._unreachable_since = None
                return self._wire
            except server.Unreachable:
                self._unreachable_since = self._unreachable_since or time.monotonic()
                if time.monotonic() > self._unreachable_since + patience_seconds:
                    raise
                time.sleep(0.1)

    def _run(self, wire: Wire, lane: int, work: Unit[T], alone: bool, is_slow: bool) -> T:
        with _rolling_back(wire):
            _begin(wire, lane, alone)
            if is_slow:
                wire.ask(_ALLOW_SLOW_WORK)
            tx = PostgresTx(wire, self._clock.now_ms())
            result = work(tx)
            tx.require_sound()
            if not wire.is_open():  # as a thawed node finds
                raise Disconnected("the server ended it")
        return result

    def _commit(self, wire: Wire, lane: int) -> None:
        """Raises `Disconnected` only if it is certain that nothing was stored."""
        self._serial += 1
        try:
            with _rolling_back(wire):
                wire.control(_LEAVE_RECEIPT, self._id, self._serial)
                _end(wire, "COMMIT")
        except Disconnected as lost:
            try:
                if self._has_receipt(lane):
                    return
            except (Restart, SyscallError, psycopg.Error):
                raise OutcomeUnknown(str(lost)) from None
            raise

    def _has_receipt(self, lane: int) -> bool:
        wire = self._connected(_RECEIPT_SECONDS)
        with _rolling_back(wire):
            _begin(wire, lane, alone=False)  # the old session holds the lane until its outcome is final
            found = wire.ask("SELECT FROM receipts WHERE writer = ? AND serial = ?", (self._id, self._serial))
        _roll_back(wire)
        return bool(found.ntuples)


def _begin(wire: Wire, lane: int, alone: bool) -> None:
    """The locks come before the snapshot, yet in one message with BEGIN: the server never idles between the two."""
    locking = f"SELECT pg_advisory_lock({LANES}, ?), pg_advisory_lock{'' if alone else '_shared'}({WRITING})"
    while True:
        wire.control(locking, lane)
        wire.divide()
        wire.control("BEGIN ISOLATION LEVEL SERIALIZABLE")
        try:
            wire.exchange()
            return
        except Conflicted:
            _roll_back(wire)
            wire.control(_EVICT_FROZEN)
            wire.exchange()


def _end(wire: Wire, how: str) -> None:
    wire.queue(how)
    wire.divide()
    wire.control("SELECT pg_advisory_unlock_all()")
    wire.exchange()


def _roll_back(wire: Wire) -> None:
    try:
        _end(wire, "ROLLBACK")
    except (Restart, psycopg.Error):
        wire.close()  # which does the same


@contextmanager
def _rolling_back(wire: Wire) -> Iterator[None]:
    try:
        yield
    except BaseException:
        _roll_back(wire)
        raise
