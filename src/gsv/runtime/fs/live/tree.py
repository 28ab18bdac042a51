"""The shape of a live directory, whose files are computed when they are read."""

import errno
from collections.abc import Callable, Iterable, Mapping
from typing import Union

from msgspec import Struct

from gsv.base.tools.errors import failure
from gsv.kernel.context import Context
from gsv.runtime.fs.nodes import Node


class LiveFile(Struct):
    read: Callable[[], str]
    writable: bool = False


class LiveDir(Struct):
    names: Callable[[], Iterable[str]]
    child: Callable[[str], Union[LiveFile, "LiveDir", None]]
    writable: bool = False


Live = LiveFile | LiveDir


def fixed(entries: Mapping[str, Live], writable: bool = False) -> LiveDir:
    return LiveDir(entries.keys, entries.get, writable)


class LiveMount(Struct):
    """A computed folder. It is an extension, since /proc belongs to a higher layer."""

    name: str
    root: Callable[[Context], LiveDir]
    write: Callable[[Context, str, bytes | None], None] | None = None  # None as data removes the file


_NAMES = ("etc", "proc", "sys")


def is_live(path: str) -> bool:
    return path[1:].partition("/")[0] in _NAMES


def mount_of(ctx: Context, path: str) -> LiveMount:
    return next(mount for mount in ctx.tx.extensions.of(LiveMount) if mount.name == path.split("/")[1])


def find(ctx: Context, path: str) -> Live | None:
    live: Live | None = mount_of(ctx, path).root(ctx)
    for name in path.split("/")[2:]:
        live = live.child(name) if isinstance(live, LiveDir) else None
    return live


def node(ctx: Context, live: Live) -> Node:
    uid = ctx.caller.account.uid if live.writable else 0
    write_bit = 0o200 * live.writable
    if isinstance(live, LiveDir):
        return Node("dir", 0, 0o555 | write_bit, uid, uid, ctx.tx.now)
    return Node("file", len(live.read().encode()), 0o444 | write_bit, uid, uid, ctx.tx.now)


def children(ctx: Context, folder: str) -> dict[str, Node]:
    live = find(ctx, folder)
    if not isinstance(live, LiveDir):
        return {}
    return {f"{folder}/{name}": node(ctx, child) for name in sorted(live.names()) if (child := live.child(name))}


def content(ctx: Context, path: str) -> bytes:
    live = find(ctx, path)
    if not isinstance(live, LiveFile):
        raise failure(errno.ENOENT, path)
    return live.read().encode()
