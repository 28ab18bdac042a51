"""The tables of a format, found by building its schema. They are the same in both stores."""

import sqlite3
from contextlib import closing
from functools import cache
from graphlib import TopologicalSorter

from msgspec import Struct

from gsv.kernel.store.migrations import scripts

_OF_SEARCH = ("note_texts", "unscrubbed_indexes", "vectors")


class Table(Struct, frozen=True):
    name: str
    columns: list[str]
    unbounded: list[str]  # those that hold text or bytes
    serial: str | None  # the column that the store numbers by itself

    @property
    def column_list(self) -> str:
        return ", ".join(f'"{column}"' for column in self.columns)


def create_schema(connection: sqlite3.Connection, format_number: int) -> None:
    for script in scripts()[:format_number]:
        connection.executescript(script.read_text("utf-8"))
    connection.execute(f"PRAGMA user_version = {format_number}")


@cache
def tables_of(format_number: int) -> list[Table]:
    """Each table comes after those that it refers to. Search indexes are left out: they hold only copies."""
    with closing(sqlite3.connect(":memory:")) as connection:
        create_schema(connection, format_number)
        ordinary = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name"
        referred_to = {
            name: [row[2] for row in connection.execute(f"PRAGMA foreign_key_list({name})") if row[2] != name]
            for (name,) in connection.execute(ordinary).fetchall()
            if name not in _OF_SEARCH
        }
        return [_described(connection, name) for name in TopologicalSorter(referred_to).static_order()]


def _described(connection: sqlite3.Connection, name: str) -> Table:
    columns = connection.execute("SELECT name, type, pk FROM pragma_table_info(?)", (name,)).fetchall()
    key = [(column, kind) for column, kind, place_in_key in columns if place_in_key]
    is_numbered = len(key) == 1 and key[0][1] == "INTEGER"
    unbounded = [column for column, kind, _ in columns if kind in ("TEXT", "BLOB")]
    return Table(name, [column for column, _, _ in columns], unbounded, key[0][0] if is_numbered else None)
