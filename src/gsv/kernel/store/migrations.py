"""Numbered SQL files in `schema/`, applied in order. A released one never changes."""

import sqlite3
from pathlib import Path

from gsv.protocol.errors import Unavailable

SCHEMA = Path(__file__).with_name("schema")


def scripts() -> list[Path]:
    return sorted(SCHEMA.glob("[0-9][0-9][0-9]_*.sql"), key=str)


def newest_format() -> int:
    return len(scripts())


def refuse_newer(found: int, name: object) -> None:
    if found > newest_format():
        raise Unavailable(
            f"{name} has format {found}, and this release of gsv reads up to {newest_format()}. "
            "It was left untouched: upgrade gsv."
        )


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Applies all that are pending, or none."""
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    refuse_newer(version, path)
    if pending := "\n".join(script.read_text("utf-8") for script in scripts()[version:]):
        with connection:  # rolls back if a statement fails
            connection.executescript(f"BEGIN IMMEDIATE;\n{pending}\nPRAGMA user_version = {newest_format()};")
