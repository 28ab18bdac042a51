"""SQL from a test, on either store."""

import sqlite3
from contextlib import closing, contextmanager

from gsv.kernel.store.backend import Counts
from gsv.kernel.store.postgres import server
from gsv.kernel.store.postgres.transaction import PostgresTx
from gsv.kernel.store.postgres.wire import Wire
from gsv.kernel.store.sqlite.transaction import SqliteTx


@contextmanager
def opened(kernel):
    """The database of a ThreadKernel or an Installation, behind its back. Each statement commits by itself."""
    with opened_at(kernel.database_url or kernel.home.database) as tx:
        yield tx


@contextmanager
def opened_at(place):
    if isinstance(place, str):
        with closing(Wire(server.connect(place), Counts())) as wire:
            yield PostgresTx(wire, 0)
    else:
        with closing(sqlite3.connect(place, isolation_level=None, timeout=20)) as connection:
            yield SqliteTx(connection, 0)
