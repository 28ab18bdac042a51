"""Presents staged changes to the approval policy, as the writes and deletions that they really are."""

import posixpath
import re
from functools import partial
from typing import Any

from gsv.base.tools.diff import MAX_DIFFED_BYTES
from gsv.kernel.approval.actions import Versions
from gsv.kernel.store.transaction import Tx
from gsv.runtime.fs import blobs
from gsv.runtime.fs.nodes import Node, denied
from gsv.runtime.fs.overlay import Change
from gsv.runtime.fs.view import View
from gsv.runtime.fs.workspace import inherited_mode

_GUARDED = re.compile(r"(?:/home/[^/]+|/root)/(context\.d|skills\.d|profiles\.d)(?:/|$)")
_NOT_SHOWN = b"\0"  # stands for content that is too large to diff


def declare(view: View, changes: list[Change], folders: dict[str, Node], syscall: str, args: dict[str, Any]) -> None:
    """`folders` holds the parent of each change. `syscall` and `args` describe the changes that are not deletions."""
    for change in changes:
        before, after = change.before, change.after
        if after is None:
            action = view.action("fs.delete", change.path, None, "mutating", "destructive")
        else:
            action = view.action(syscall, change.path, args, "mutating")
        content = change.data.ref() if change.data is not None else after and after.ref
        action.effect = f"{'append' if change.appended else before and before.ref} {content} {after and after.mode}"
        if any(node and node.kind == "file" for node in (before, after)):
            action.versions = partial(_versions, view.ctx.tx, change)
        if guarded := _GUARDED.match(change.path):
            if guarded[1] == "profiles.d":
                raise denied(change.path, "only people change profiles.d")
            action.must_ask = f"a change to {guarded[1]}, which instructs the agent in later conversations"
        elif after and _opens_up(before, after, folders.get(posixpath.dirname(change.path))):
            action.must_ask = f"a wider mode ({after.mode:o}), which lets other accounts in"
        view.require_capability(action.syscall, change.path)
        view.ctx.declare(action)


def _opens_up(before: Node | None, after: Node, folder: Node | None) -> bool:
    if after.kind == "link":
        return False
    usual = before.mode if before and before.kind == after.kind else inherited_mode(folder, after.kind) if folder else 0
    return bool(after.mode & ~usual & (0o077 if after.kind == "dir" else 0o066))


def content_for_diff(tx: Tx, node: Node | None) -> bytes | None:
    if node is None or node.kind == "dir":
        return None
    if node.kind == "link":
        return f"a link to {node.ref}\n".encode()
    return _NOT_SHOWN if node.size > MAX_DIFFED_BYTES else blobs.read(tx, node.ref)


def _versions(tx: Tx, change: Change) -> Versions:
    before = content_for_diff(tx, change.before)
    if change.data is None:
        return before, content_for_diff(tx, change.after)
    added = bytes(change.data) if len(change.data) <= MAX_DIFFED_BYTES else _NOT_SHOWN
    if change.appended and before == _NOT_SHOWN:
        return b"", added
    return before, (before or b"") + added if change.appended else added
