"""`gsv migrate`. The SQLite file is only read."""

from gsv.base.clock import Clock
from gsv.base.home import Home
from gsv.daemon.backup import search
from gsv.daemon.backup.filling import claimed, filling
from gsv.kernel.store.bulk import sqlite, stores
from gsv.kernel.store.bulk.copying import count_rows
from gsv.kernel.store.migrations import newest_format
from gsv.protocol.backup import Copied


def move(home: Home, url: str) -> Copied:
    place = stores.name_of(url)
    with (
        claimed(home) as scratch,
        sqlite.reading(home.database) as source,
        filling(source, home, scratch, url) as (tx, contents),
    ):
        search.build_and_verify(tx)
    return Copied(place, Clock().now_ms(), newest_format(), count_rows(contents), 0)
