"""Reads the end of a log, and follows it across rotations."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import BufferedReader
from itertools import takewhile
from pathlib import Path

from gsv.base.logs.files import parts

_POLL_SECONDS = 0.2


def read(path: Path, lines: int, *, follow: bool) -> Iterator[bytes]:
    """Yields the last lines, from as many parts as that takes; then, if following, whatever is added."""
    with ExitStack() as held:
        present = _opened_parts(path, held)
        last: list[bytes] = []
        for part in present:
            last[:0] = deque(part, lines - len(last))
        yield b"".join(last)
        current = present[0] if present else None
        while follow:
            time.sleep(_POLL_SECONDS)
            with ExitStack() as looked_at:
                newer = _newer_than(current, _opened_parts(path, looked_at))
                if current and os.fstat(current.fileno()).st_size < current.tell():  # it was emptied
                    current.seek(0)
                yield b"".join(part.read() for part in (current, *reversed(newer)) if part)
                if newer:
                    held.close()
                    held.enter_context(looked_at.pop_all())
                    current = newer[0]


def _newer_than(current: BufferedReader | None, present: list[BufferedReader]) -> list[BufferedReader]:
    if current is None:
        return present
    if os.fstat(current.fileno()).st_nlink == 0:  # it was removed, and older parts may remain
        return [part for part in present if _written_at(part) >= _written_at(current)]
    return list(takewhile(lambda part: not _is_same(part, current), present))


def _written_at(part: BufferedReader) -> int:
    return os.fstat(part.fileno()).st_mtime_ns


def _opened_parts(path: Path, opened: ExitStack) -> list[BufferedReader]:
    found: list[BufferedReader] = []
    for name in parts(path):
        with suppress(FileNotFoundError):
            part = opened.enter_context(name.open("rb"))
            if not any(_is_same(part, seen) for seen in found):  # a rotation can come between two of these
                found.append(part)
    return found


def _is_same(one: BufferedReader, other: BufferedReader) -> bool:
    return os.path.sameopenfile(one.fileno(), other.fileno())
