"""The note in GSV_HOME that says that its installation is in PostgreSQL, so that no one goes on with SQLite there."""

from pathlib import Path

from gsv.base.home import write_private
from gsv.protocol.errors import Conflict


def _note_beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.moved")


def record_move(path: Path, place: str) -> None:
    write_private(_note_beside(path), f"{place}\n".encode())


def refuse_moved(path: Path) -> None:
    if (note := _note_beside(path)).exists():
        raise Conflict(
            f"This installation is in {note.read_text('utf-8').strip()}. Set GSV_DATABASE_URL to use it. "
            f"To go on with SQLite instead, without what is stored there, delete {note}."
        )
