"""The filesystem that tools and the shell work on. Paths are absolute, and failures are `OSError`s with an errno."""

from collections.abc import Callable, Iterator
from typing import Protocol

from msgspec import Struct

from gsv.protocol.fs import Kind, Unsearched

Scanned = tuple[str, bytes] | Unsearched  # a file's path and content, or why it has none


class Stat(Struct, frozen=True, array_like=True):
    kind: Kind
    size: int
    mode: int
    uid: int
    gid: int
    modified_at: int  # milliseconds


class Files(Protocol):
    """What the five file tools need. All but `remove` follow links."""

    def stat(self, path: str) -> Stat: ...

    def listdir(self, path: str, limit: int | None = None) -> list[tuple[str, Stat]]:
        """Names in order. A link is described itself."""

    def read(self, path: str) -> bytes: ...

    def peek(self, path: str, count: int) -> bytes:
        """Returns the first bytes, to learn a file's encoding. It does not count as reading the file."""

    def write(self, path: str, data: bytes) -> None: ...

    def append(self, path: str, data: bytes) -> None: ...

    def mkdir(self, path: str, parents: bool) -> None: ...

    def remove(self, path: str, recursive: bool) -> None: ...

    def scan(self, path: str, containing: str, wanted: Callable[[str], bool]) -> Iterator[Scanned]:
        """Gives the wanted, readable files at or under `path`, in order. It may skip those without a match.

        A document comes as Markdown.
        """

    def names(self, path: str, wanted: Callable[[str], bool]) -> Iterator[str]:
        """Gives the paths of the wanted files at or under `path`, in order, and reads none."""


class ShellFiles(Files, Protocol):
    """The file operations that a shell needs beyond those of the tools."""

    def lstat(self, path: str) -> Stat: ...

    def read_following(self, path: str) -> list[tuple[str, bytes]]:
        """Reads small files that come after `path` in its folder, by name, for a script that reads them in turn."""

    def rename(self, source: str, destination: str) -> None: ...

    def copy(self, source: str, destination: str) -> None: ...

    def symlink(self, target: str, path: str) -> None: ...

    def readlink(self, path: str) -> str: ...

    def chmod(self, path: str, mode: int) -> None: ...

    def umask(self, mask: int) -> int:
        """Adds to the bits that new entries lack, and returns them all."""

    def chown(self, path: str, uid: int | None, gid: int | None) -> None: ...

    def touch(self, path: str, modified_at: int | None) -> None:
        """Create the file if it is missing, and set its time, by default to now."""
