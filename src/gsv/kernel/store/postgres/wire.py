"""A connection in libpq's pipeline mode: what is queued, such as BEGIN or a savepoint, rides with the next query."""

import select
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import psycopg
from psycopg.pq import DiagnosticField, ExecStatus, Format
from psycopg.pq.abc import PGresult

from gsv.kernel.store.backend import Counts
from gsv.kernel.store.postgres import dialect, values
from gsv.kernel.store.postgres.server import cause_of
from gsv.kernel.store.transaction import Row

PLANNING = {
    # As in SQLite, a statement is planned once, as loops over indexes, even while its table is small.
    # Under SERIALIZABLE, to scan a table is to conflict with everyone who writes to it.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "random_page_cost": "1.1",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
}
_MAX_PREPARED = 1000
_CONFLICTS = ("40001", "40P01", "55P03")  # not serializable; a deadlock; a lock that stayed taken
_NO_PARAMETERS: values.Encoded = ([], [])


class Restart(BaseException):
    """The transaction is gone. This is no Exception, so that it passes through a unit's handlers."""


class Conflicted(Restart):
    """It met another one."""


class Disconnected(Restart):
    """The connection is gone too."""


class _Awaited(NamedTuple):
    is_control: bool = False  # if such a statement fails, the savepoints are not where we think they are
    prepares: str | None = None


_QUERY, _CONTROL, _SYNC = _Awaited(), _Awaited(is_control=True), None


class Wire:
    def __init__(self, connection: psycopg.Connection[Any], counts: Counts) -> None:
        self._connection, self._pq, self._counts = connection, connection.pgconn, counts
        self._rows = values.row_reader(connection)
        self._prepared: dict[str, bytes] = {}
        self._names_used = 0
        self._awaited: deque[_Awaited | None] = deque()
        self._socket, self._poller = self._pq.socket, select.poll()
        self._poller.register(self._socket, select.POLLIN)
        self._pq.enter_pipeline_mode()

    def is_open(self) -> bool:
        """Between round trips, the server has something to say only when it hangs up."""
        return not self._connection.closed and not self._poller.poll(0)

    def is_reusable(self) -> bool:
        """Lists of placeholders make endless new statements, and the server keeps each until the connection ends."""
        return len(self._prepared) < _MAX_PREPARED and self.is_open()

    def close(self) -> None:
        self._connection.close()

    def control(self, sql: str, *parameters: object) -> None:
        """Queues a statement that the transaction cannot do without."""
        self._queue(sql, values.encode(parameters), _CONTROL)

    def queue(self, sql: str, parameters: values.Encoded = _NO_PARAMETERS) -> None:
        self._queue(sql, parameters, _QUERY)

    def divide(self) -> None:
        """What follows runs even if what came before has failed, and outside any implicit transaction of that."""
        try:
            self._pq.pipeline_sync()
        except psycopg.OperationalError as error:
            raise self._lost(error) from None
        self._awaited.append(_SYNC)

    def exchange(self) -> list[PGresult]:
        """Sends all that is queued. Returns the results of the queries, or raises the first failure."""
        self.divide()
        self._counts.round_trips += 1
        results, failure = [], None
        try:
            self._flush()
            while self._awaited:
                awaited, result = self._awaited.popleft(), self._next_result()
                if awaited is _SYNC:
                    continue
                self._pq.get_result()  # the None that ends each statement's results
                if result.status in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
                    if awaited is _QUERY:
                        results.append(result)
                    continue
                if awaited.prepares:
                    del self._prepared[awaited.prepares]
                failure = failure or self._failure(result, awaited)
        except psycopg.OperationalError as error:
            raise self._lost(error) from None
        if failure:
            raise failure
        return results

    def ask(self, sql: str, parameters: Sequence[object] = ()) -> PGresult:
        self.queue(sql, values.encode(parameters))
        return self.exchange()[-1]

    def rows(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._rows.set_pgresult(result)
        rows = self._rows.load_rows(0, result.ntuples, tuple)
        self._rows.set_pgresult(None)  # it may be large
        return rows

    def _queue(self, sql: str, parameters: values.Encoded, awaited: _Awaited) -> None:
        try:
            if (name := self._prepared.get(sql)) is None:
                self._names_used += 1
                name = b"s%d" % self._names_used
                self._pq.send_prepare(name, dialect.query(sql).encode())
                self._prepared[sql] = name
                self._awaited.append(_Awaited(awaited.is_control, prepares=sql))
            self._pq.send_query_prepared(name, *parameters, Format.BINARY)
        except psycopg.OperationalError as error:
            raise self._lost(error) from None
        self._awaited.append(awaited)

    def _flush(self) -> None:
        while self._pq.flush():
            self._poller.modify(self._socket, select.POLLIN | select.POLLOUT)
            self._poller.poll()
            self._poller.modify(self._socket, select.POLLIN)
            self._pq.consume_input()  # or both sides could wait to send

    def _next_result(self) -> PGresult:
        while self._pq.is_busy():
            self._poller.poll()
            self._pq.consume_input()
        if (result := self._pq.get_result()) is None:
            raise psycopg.OperationalError("the server closed the connection")
        if result.status == ExecStatus.FATAL_ERROR and _field(result, DiagnosticField.SEVERITY_NONLOCALIZED) != "ERROR":
            raise psycopg.OperationalError(result.get_error_message())
        return result

    def _failure(self, result: PGresult, awaited: _Awaited) -> BaseException:
        """Leaves out the server's details, which quote stored values."""
        code, message = _field(result, DiagnosticField.SQLSTATE), _field(result, DiagnosticField.MESSAGE_PRIMARY)
        if code in _CONFLICTS:
            return Conflicted(message)
        if awaited.is_control:
            self.close()
            raise Disconnected(message)
        try:
            return psycopg.errors.lookup(code)(message)
        except KeyError:  # a code that is newer than psycopg
            return psycopg.DatabaseError(message)

    def _lost(self, error: psycopg.Error) -> Disconnected:
        self.close()
        return Disconnected(cause_of(error))


def _field(result: PGresult, field: DiagnosticField) -> str:
    return (result.error_field(field) or b"").decode(errors="replace")
