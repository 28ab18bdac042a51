"""Reading the native side in few calls."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from gsv.base.commands.invocation import Invocation
from gsv.protocol import fs

T = TypeVar("T")

_BATCH_FILES = 1000
_BATCH_BYTES = 8 * 2**20


def is_private(mode: int) -> bool:
    return not mode & 0o077


def batches(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Small files travel together, and a large one alone."""
    batch: list[T] = []
    total = 0
    for item in items:
        if batch and (len(batch) == _BATCH_FILES or total + size(item) > _BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size(item)
    if batch:
        yield batch


def list_all(invocation: Invocation, path: str, *, recursive: bool) -> fs.ListResult:
    listing = page = invocation.call(fs.List(path=path, recursive=recursive))
    while page.truncated:
        page = invocation.call(fs.List(path=path, recursive=recursive, after=listing.entries[-1].path))
        listing.entries += page.entries
    listing.truncated = False
    return listing


def describe(invocation: Invocation, path: str) -> fs.Entry:
    """Describes what a path leads to, through any links."""
    return invocation.call(fs.List(path=path, limit=1)).entry


def fetch(invocation: Invocation, path: str) -> fs.Content:
    return invocation.call(fs.Get(paths=[path])).files[0]
