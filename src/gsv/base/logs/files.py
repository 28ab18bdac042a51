"""A log on disk: `NAME.log` and its older parts, `NAME.log.1` and so on."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from gsv.base.logs.entries import EntryFormatter

PART_BYTES = 5 * 2**20
OLDER_PARTS = 3


def parts(path: Path) -> list[Path]:
    """Lists the log's files, newest first."""
    return [path, *(path.with_name(f"{path.name}.{number}") for number in range(1, OLDER_PARTS + 1))]


class LogFile(logging.Handler):
    """Opens the file for each entry, so that it may be removed or moved, and several processes may share it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._lost = 0
        self.setFormatter(EntryFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        self.write(self.format(record))

    def write(self, text: str) -> None:
        if self._lost:  # the newline ends an entry that was written in part
            text = f"\n{self.format(loss_of(self._lost, 'the log could not be written'))}\n{text}"
        try:
            self._append(f"{text}\n".encode())
            self._lost = 0
        except OSError:
            self._lost += 1

    def open(self) -> int:
        return os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)

    def _append(self, data: bytes) -> None:
        with suppress(FileNotFoundError):
            if self.path.stat().st_size + len(data) > PART_BYTES:
                self._rotate()
        with os.fdopen(self.open(), "ab") as file:
            file.write(data)

    def _rotate(self) -> None:
        names = parts(self.path)
        for newer, older in zip(names[-2::-1], names[::-1], strict=False):
            with suppress(FileNotFoundError):
                newer.replace(older)


def entry(name: str, level: int, text: str) -> logging.LogRecord:
    return logging.LogRecord(name, level, "", 0, text, None, None)


def loss_of(entries: int, cause: str) -> logging.LogRecord:
    return entry("gsv.base.logs", logging.WARNING, f"{entries} entries were lost: {cause}")
