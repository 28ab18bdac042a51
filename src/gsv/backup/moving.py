"""`gsv migrate`. The SQLite file is only read."""

from gsv.backup import search
from gsv.backup.filling import claimed, filling
from gsv.clock import Clock
from gsv.home import Home
from gsv.protocol.backup import Copied
from gsv.store.bulk import sqlite, stores
from gsv.store.bulk.copying import count_rows
from gsv.store.migrations import newest_format


def move(home: Home, url: str) -> Copied:
    place = stores.name_of(url)
    with (
        claimed(home) as scratch,
        sqlite.reading(home.database) as source,
        filling(source, home, scratch, url) as (tx, contents),
    ):
        search.build_and_verify(tx)
    return Copied(place, Clock().now_ms(), newest_format(), count_rows(contents), 0)
