"""Copying a whole folder between targets: what both ends agree on."""

import errno
import posixpath
from collections.abc import Callable, Iterable

from gsv.base.tools.errors import failure
from gsv.protocol.devices import MUST_EXIST
from gsv.protocol.driver import Item
from gsv.protocol.errors import Invalid, TooLarge

MAX_ITEMS = 2000
MAX_BYTES = 32 * 2**20


class Budget:
    """A folder is held in memory, so that one question covers all of it."""

    def __init__(self, folder: str) -> None:
        self._folder, self._items, self._bytes = folder, 0, 0

    def take(self, size: int) -> None:
        self._items, self._bytes = self._items + 1, self._bytes + size
        if self._items > MAX_ITEMS or self._bytes > MAX_BYTES:
            raise TooLarge(
                f"{self._folder} holds more than {MAX_ITEMS} entries or {MAX_BYTES // 2**20} MiB, so nothing was"
                " copied. Pack it with tar, and copy that file."
            )


def check(items: Iterable[Item]) -> None:
    """A device's list must not lead out of the destination, by a name or through a link."""
    kinds: dict[str, str] = {}
    for item in items:
        above, name = posixpath.split(item.name)
        is_plain = name not in ("", ".", "..") and item.name == posixpath.join(above, name).lstrip("/")
        fits = is_plain and kinds.get(above) == "dir" if kinds else (item.name, item.version.kind) == ("", "dir")
        if not fits or item.name in kinds:
            raise Invalid(f"The device listed {item.name[:200]!r}, which is not in the folder. Nothing was copied.")
        kinds[item.name] = item.version.kind


def goal(path: str, name: str, is_directory: Callable[[str], bool]) -> str:
    """As for cp, the copy goes into a directory that exists, and otherwise takes the path."""
    if is_directory(path):
        return posixpath.normpath(posixpath.join(path, name))
    if path.endswith(MUST_EXIST):
        raise failure(errno.ENOTDIR, path.removesuffix(MUST_EXIST))
    return path.rstrip("/")


def in_the_way(path: str, kind: str) -> OSError:
    return failure(errno.EEXIST, path, f"A {'directory' if kind == 'dir' else kind} of that name is in the way")
