"""A few connections that write, a few that read, and one that holds the kernel's right to the database."""

import secrets
from contextlib import AbstractContextManager, closing
from functools import partial

import psycopg

from gsv.base.clock import Clock
from gsv.kernel.store.backend import Counts, Writer
from gsv.kernel.store.postgres import writer
from gsv.kernel.store.postgres.presence import Presence
from gsv.kernel.store.postgres.readers import LatestTx, Readers
from gsv.kernel.store.room import NotStored
from gsv.kernel.store.transaction import T, Tx, Unit

_WRITERS_OF_A_NODE = 4  # a kernel that is alone has one, which commits all lanes together and meets no conflict
_SERVER_TROUBLE = (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction, psycopg.errors.DataCorrupted)


class Postgres:
    max_batch = 24  # each unit is a subtransaction or two, and more than 64 of those slow down every other session

    def __init__(self, url: str, clock: Clock, counts: Counts, is_node: bool) -> None:
        self._clock = clock
        self._presence = Presence(url, is_node)
        self._readers = Readers(url, counts)
        new_wire = partial(writer.connect, url, secrets.token_hex(4), is_node, counts)
        count = _WRITERS_OF_A_NODE if is_node else 1
        self._writers = [writer.PostgresWriter(new_wire, self._presence, clock, counts) for _ in range(count)]
        self.writers: list[Writer] = [*self._writers]

    def snapshot(self, unit: Unit[T]) -> T:
        with self._readers.snapshot(self._clock.now_ms()) as tx:
            return unit(tx)

    def reader(self) -> AbstractContextManager[Tx]:
        return closing(LatestTx(self._readers, self._clock.now_ms()))

    def explained(self, error: Exception) -> Exception:
        return NotStored(str(error), writer.CHECK_THE_SERVER) if isinstance(error, _SERVER_TROUBLE) else error

    def close(self) -> None:
        self._readers.close()
        for each in self._writers:
            each.close()
        self._presence.close()
