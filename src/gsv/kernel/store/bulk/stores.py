"""Chooses between the two stores. psycopg is an extra, so it is imported only for a URL."""

from contextlib import AbstractContextManager
from pathlib import Path

from gsv.kernel.store.bulk import sqlite
from gsv.kernel.store.bulk.copying import Store
from gsv.kernel.store.postgres import require_extra


def name_of(url: str) -> str:
    require_extra()
    from gsv.kernel.store.postgres import server

    return server.name_of(url)


def postgres_format(url: str) -> int:
    """Returns 0 if nothing is stored yet."""
    require_extra()
    from gsv.kernel.store.bulk import postgres

    return postgres.format_at(url)


def reading(place: Path | str) -> AbstractContextManager[Store]:
    if isinstance(place, Path):
        return sqlite.reading(place)
    require_extra()
    from gsv.kernel.store.bulk import postgres

    return postgres.reading(place)


def creating_postgres(url: str) -> AbstractContextManager[Store]:
    require_extra()
    from gsv.kernel.store.bulk import postgres

    return postgres.creating(url)
