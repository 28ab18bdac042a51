"""What the kernel and the subprocess hand each other."""

from typing import NamedTuple

FILE, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000
BRANCH = b"refs/heads/main"


class Entry(NamedTuple):
    mode: int
    sha: str


class Content(NamedTuple):
    mode: int
    data: bytes


class Made(NamedTuple):
    """A commit, with the objects that the repository needs for it."""

    commit: str
    entries: dict[str, Entry]
    objects: dict[str, bytes]  # as git keeps loose ones


class Signature(NamedTuple):
    author: str
    at_ms: int
    message: str
