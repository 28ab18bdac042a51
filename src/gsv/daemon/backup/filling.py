"""Filling a new database from a backup or from another store: copy, verify and upgrade."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from gsv.base.home import Home, move_durably
from gsv.daemon.backup import home_files, search
from gsv.kernel.store.bulk import sqlite, stores
from gsv.kernel.store.bulk.copying import Contents, Source, copy_and_verify
from gsv.kernel.store.migrations import newest_format
from gsv.kernel.store.moved import record_move
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Conflict


@contextmanager
def claimed(home: Home) -> Iterator[Home]:
    """Keeps kernels from starting until this process ends, and yields an empty place to work in."""
    home.create()
    if not home.take_lock():
        raise Conflict(f"A kernel is running for {home.directory}. Stop it with `gsv kernel stop`, then try again.")
    scratch = Home(home.directory / home_files.SCRATCH)
    if scratch.directory.exists():  # the last attempt was killed
        shutil.rmtree(scratch.directory)
    scratch.create()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch.directory)


@contextmanager
def _upgraded(source: Source, scratch: Home) -> Iterator[tuple[sqlite.SqliteTables, Contents]]:
    with sqlite.creating(scratch.database, source.format) as target:
        contents = copy_and_verify(source, target)
        target.upgrade()
        yield target, contents


@contextmanager
def filling(source: Source, home: Home, scratch: Home, url: str | None) -> Iterator[tuple[Tx, Contents]]:
    """Yields the open transaction and what was copied. It becomes the home's database only if the block succeeds."""
    if url is None:
        with _upgraded(source, scratch) as (file, contents):
            search.start_over(file.tx)
            yield file.tx, contents
        move_durably(scratch.database, home.database)
        return
    with stores.creating_postgres(url) as database, ExitStack() as stack:
        if source.format < newest_format():
            source, _ = stack.enter_context(_upgraded(source, scratch))
        contents = copy_and_verify(source, database)
        search.start_over(database.tx)
        yield database.tx, contents
    record_move(home.database, stores.name_of(url))
