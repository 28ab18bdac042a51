"""Presents what a device reports to the approval policy, the read-version rule and the undo record."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace

from gsv.base.tools.diff import MAX_DIFFED_BYTES
from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.grants import GRANTED_ALONE
from gsv.kernel.context import Context
from gsv.protocol import driver
from gsv.protocol.errors import SyscallError, Unavailable
from gsv.protocol.oversight import GrantScope
from gsv.runtime.fs import blobs, seen, versions
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.overlay import Change
from gsv.services.devices.exchange import Exchange

_NOT_SHOWN = b"\0"


def record_name(exchange: Exchange, path: str) -> str:
    """Names a device's file in the kernel's records, where only native paths start with a slash."""
    return f"{exchange.device_id}:{path}"


def file_action(exchange: Exchange, syscall: str, place: driver.Place, args: dict[str, Any] | None = None) -> Action:
    named = {**(args or {}), "path": place.path, "target": exchange.device_id}
    action = Action(syscall, named, record_name(exchange, place.path), frozenset({"remote", *place.tags}))
    action.tags |= {"attached"} if exchange.hello.pid else set()
    action.home = exchange.hello.home
    scope = partial(GrantScope, "folder", syscall.replace("edit", "write"), target=exchange.device_id)
    if syscall == "fs.search" or not GRANTED_ALONE.isdisjoint(place.tags):
        action.scope = scope(place.path)
    elif exchange.hello.pid and syscall in ("fs.write", "fs.edit") and "outside-cwd" not in place.tags:
        action.scope = scope(posixpath.join(exchange.hello.workspace, "**"))  # covers only actions that have this scope
    return action


def change_action(
    exchange: Exchange, change: driver.Change, syscall: str, args: dict[str, Any] | None = None
) -> Action:
    before, after = change.before, change.after
    action = file_action(exchange, syscall if after else "fs.delete", change.place, args)
    action.tags |= {"mutating"} if after else {"mutating", "destructive"}
    action.effect = f"{before and before.ref} {after and after.ref}"
    if any(version and version.kind == "file" for version in (before, after)):
        action.versions = lambda: (_shown(before), _shown(after))
    return action


def declare_failed(ctx: Context, action: Action) -> None:
    """Declares an action that cannot succeed. A denial is still reported as one, but nobody is asked."""
    if ctx.caller.rehearsal is not None or ctx.judge(action).verdict != "ask":
        ctx.declare(action)


@contextmanager
def declaring(ctx: Context, *actions: Action) -> Iterator[None]:
    """Declares them after the block, so that what the block refuses asks nobody."""
    try:
        yield
    except SyscallError:
        for action in actions:
            declare_failed(ctx, action)
        raise
    for action in actions:
        ctx.declare(action)


def _shown(version: driver.Version | None) -> bytes | None:
    if version is None or version.kind != "file":
        return None
    return _NOT_SHOWN if version.data is None or version.size > MAX_DIFFED_BYTES else version.data


def node_of(version: driver.Version | None) -> Node | None:
    return Node(version.kind, version.size, version.mode, 0, 0, 0, version.ref) if version else None


def note_read(ctx: Context, exchange: Exchange, path: str, version: driver.Version | None) -> None:
    if ctx.caller.process and (node := node_of(version)):
        seen.note_reads(ctx.tx, ctx.caller.process.pid, {record_name(exchange, path): node})


def is_undoable(before: driver.Version | None) -> bool:
    """A file that is too large to keep cannot be restored."""
    return before is None or before.kind != "file" or before.data is not None


def lean(changes: list[driver.Change]) -> list[driver.Change]:
    """To apply a change, a device needs only the hash of what it replaces."""
    return [replace(change, before=change.before and replace(change.before, data=None)) for change in changes]


def blobs_of(changes: list[driver.Change]) -> list[Content]:
    """Hashes the content here, since everyone's files share the store. It is slow, so keep it off the loop."""
    contents = []
    for version in (version for change in changes for version in (change.before, change.after)):
        if version and version.kind == "file":
            if version.data is None:
                raise Unavailable("The device did not send a file's content, so undo could not keep it.")
            contents.append(content := Content.of(version.data))
            version.ref = content.ref()
    return contents


def remember(
    ctx: Context, exchange: Exchange, changes: list[driver.Change], contents: list[Content], *, merges: bool
) -> None:
    """Saves the old content before the changes, so that no crash loses it. With `merges`, they keep what was there."""
    if (process := ctx.caller.process) is None:
        return
    tx = ctx.tx
    staged = [
        Change(
            record_name(exchange, c.place.path), node_of(c.before), node_of(c.after), Content.of(b""), was_read=merges
        )
        for c in changes
    ]
    current = {change.path: change.before for change in staged if change.before}
    final = {change.path: change.after for change in staged}
    seen.check_and_update(tx, process.pid, staged, current, final)
    blobs.store(tx, contents)
    blobs.release(tx, versions.record(tx, ctx.caller.owner.uid, process.pid, process.run_id, current, final))


def take_back(ctx: Context, exchange: Exchange, changes: list[driver.Change], *, merges: bool) -> None:
    """Reverses `remember` for changes that the device refused."""
    remember(ctx, exchange, [driver.Change(c.place, c.after, c.before) for c in changes], [], merges=merges)
    if ctx.caller.process:
        versions.forget_unchanged(ctx.tx, ctx.caller.process.run_id)
