"""What a search of a folder passes over, so that its result can say so."""

import os
from collections import deque
from collections.abc import Callable, Iterator

_NEVER_MEANT = frozenset({".git", "__pycache__", ".DS_Store"})


def under(folder: str, searched: list[str], wanted: Callable[[str], bool]) -> Iterator[str]:
    """Gives the hidden or ignored folders, each with a final slash, and such files as are wanted. Nearest first."""
    seen = {folder}
    for path in searched:
        while path not in seen:
            seen.add(path)
            path = path.rpartition("/")[0] or "/"
    waiting = deque([folder])
    while waiting:
        for entry in _entries(waiting.popleft()):
            if entry.is_dir(follow_symlinks=False):
                if entry.path in seen:
                    waiting.append(entry.path)
                elif _holds_something(entry.path):
                    yield f"{entry.path}/"
            elif entry.path not in seen and entry.is_file(follow_symlinks=False) and wanted(entry.path):
                yield entry.path


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((entry for entry in entries if entry.name not in _NEVER_MEANT), key=lambda entry: entry.name)
    except OSError:  # it has gone since ripgrep was there
        return []


def _holds_something(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:  # ripgrep could not open it either
        return True
