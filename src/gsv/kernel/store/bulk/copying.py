"""The one routine behind backup, restore and the move between stores. It holds one row at a time."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Protocol

import msgspec
from msgspec import Struct

from gsv.kernel.store.bulk.layout import Table, tables_of
from gsv.kernel.store.transaction import Row, Tx
from gsv.protocol.errors import Unavailable


class Summary(Struct, frozen=True):
    rows: int
    digest: str  # the sum of the rows' SHA-256, which is the same in any order
    last_serial: int


Contents = dict[str, Summary]  # by table


class Source(Protocol):
    format: int

    def rows(self, table: Table) -> Iterable[Row]: ...

    def last_serial(self, table: Table) -> int:
        """Returns the highest number ever given out, even if its row is gone, or 0 for a table with no serial."""


class Target(Protocol):
    def fill(self, table: Table, rows: Iterable[Row], last_serial: int) -> None:
        """Replaces what the table holds, and fires no trigger."""


class Store(Source, Target, Protocol):
    tx: Tx


class _Tally:
    def __init__(self, source: Source, table: Table) -> None:
        self._rows, self._count, self._sum = source.rows(table), 0, 0
        self.last_serial = source.last_serial(table)

    def __iter__(self) -> Iterator[Row]:
        for row in self._rows:
            self._count += 1
            self._sum += int.from_bytes(hashlib.sha256(msgspec.msgpack.encode(row)).digest())
            yield row

    def summary(self) -> Summary:
        return Summary(self._count, f"{self._sum % 2**256:064x}", self.last_serial)


def copy(source: Source, target: Target) -> Contents:
    """Returns what was read, to compare with the target."""
    contents = {}
    for table in tables_of(source.format):
        tally = _Tally(source, table)
        target.fill(table, tally, tally.last_serial)
        contents[table.name] = tally.summary()
    return contents


class _Nowhere:
    def fill(self, table: Table, rows: Iterable[Row], last_serial: int) -> None:
        for _ in rows:
            pass


def summarise(source: Source) -> Contents:
    return copy(source, _Nowhere())


def differing_tables(source: Source, expected: Contents) -> list[str]:
    found = summarise(source)
    return sorted(name for name in found.keys() | expected.keys() if found.get(name) != expected.get(name))


def copy_and_verify(source: Source, target: Store) -> Contents:
    contents = copy(source, target)
    if wrong := differing_tables(target, contents):
        raise Unavailable(f"The copy differs from its source in {', '.join(wrong)}, so it was thrown away.")
    return contents


def count_rows(contents: Contents) -> int:
    return sum(summary.rows for summary in contents.values())
