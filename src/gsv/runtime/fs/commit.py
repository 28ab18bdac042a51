"""Stores staged changes, all or none, in the caller's transaction."""

import errno
import posixpath
from collections import Counter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gsv.base.tools.errors import failure
from gsv.kernel.approval.actions import Action
from gsv.kernel.context import Context
from gsv.kernel.limits import storage
from gsv.kernel.store.text_index import Erased
from gsv.kernel.store.transaction import Tx
from gsv.protocol.fs import MAX_FILE_BYTES, Delete, Move
from gsv.runtime.fs import blobs, effects, marked_notes, nodes, seen, versions
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.nodes import Node, denied, too_large
from gsv.runtime.fs.overlay import Change, changed_meanwhile
from gsv.runtime.fs.permissions import WRITE
from gsv.runtime.fs.view import View

_ATTRIBUTES = ("mode", "uid", "gid", "modified_at")
_MANY_FILES, _MANY_BYTES = 100, 2**20


class NotesWritten(Struct):
    """A file in a `knowledge` folder is new or changed."""


class MuchStored(Struct):
    """The event of a commit as large as an import, which indexes should catch up with at once."""


def commit(view: View, syscall: str = "fs.write", args: dict[str, Any] | None = None, *, is_undo: bool = False) -> None:
    """The view's context must hold a write transaction. The overlay is left as it is."""
    ctx, overlay = view.ctx, view.overlay
    tx, process = ctx.tx, ctx.caller.process
    if process:
        seen.note_reads(
            tx, process.pid, {path: node for path, node in overlay.read.items() if path not in overlay.changes}
        )
    changes = [change for change in overlay.changes.values() if change.before or change.after]
    for change in changes:
        if live.is_live(change.path):
            _write_live(ctx, live.mount_of(ctx, change.path), change)
    if not (changes := [change for change in changes if not live.is_live(change.path)]):
        return

    current = nodes.fetch(tx, list({path for c in changes for path in (c.path, posixpath.dirname(c.path))}))
    contents: list[Content] = []
    final = {change.path: _final_node(tx, change, current.get(change.path), contents) for change in changes}
    tree = {path: node for path, node in (current | final).items() if node}
    old = [current[path] for path in final if path in current]
    lost = {c.path: current[c.path] for c in changes if _loses_content(c, current.get(c.path), final[c.path])}
    if not is_undo:  # which frees its old versions
        _require_room(ctx, changes, nodes.growth(old, filter(None, final.values())), lost)
    if not ctx.caller.is_person:
        effects.declare(view, changes, tree, syscall, args or {})
    if process:
        seen.check_and_update(tx, process.pid, changes, current, final)

    blobs.store(tx, contents)
    nodes.replace_all(tx, old, final)
    if remade := [(change.path,) for change in changes if change.was_removed and change.before and change.after]:
        tx.run_many("DELETE FROM shares WHERE path = ?", remade)
    _require_whole_tree(tx, final, current, tree)
    replaced = {node.ref for path in final if (node := current.get(path)) and node.kind == "file"}
    if process:
        marked_notes.record(ctx, current, final)
        replaced |= versions.record(tx, ctx.caller.owner.uid, process.pid, process.run_id, current, final)
    else:
        versions.keep(tx, (ctx.caller.sudo_by or ctx.caller.account).username, lost, final)
    if ctx.caller.is_person:
        _name_for_audit(view, syscall, final, lost)
    blobs.release(tx, replaced)
    if len(final) >= _MANY_FILES or sum(len(change.data or b"") for change in changes) >= _MANY_BYTES:
        tx.emit(MuchStored())
    elif any(node and "/knowledge/" in path for path, node in final.items()):
        tx.emit(NotesWritten())
    if any(node is None and "/knowledge/" in path for path, node in final.items()):
        tx.emit(Erased())


def stage_again(view: View, changes: list[Change]) -> None:
    """Stages changes made at another time or by someone else. The caller must have the right to make them now."""
    ordered = sorted(changes, key=lambda change: change.path)
    existing = nodes.fetch(view.ctx.tx, list({path for c in ordered for path in (c.path, posixpath.dirname(c.path))}))
    for change in ordered:
        in_place = change.before and change.after and change.path in existing
        guard = change.path if in_place else posixpath.dirname(change.path)
        if guard in existing:  # otherwise this same set of changes creates it, or the commit finds a conflict
            place, node = view.existing(guard, follow=False)
            is_own = view.permissions.owns(node) and view.ctx.caller.mounts is None
            if not is_own and not view.permissions.allows(place, WRITE):
                raise denied(change.path)
    view.overlay.changes.update((change.path, change) for change in ordered)


def _loses_content(change: Change, current: Node | None, final: Node | None) -> bool:
    is_append = change.appended and final is not None
    return current is not None and not is_append and versions.identity(current) != versions.identity(final)


def _name_for_audit(view: View, syscall: str, final: dict[str, Node | None], lost: dict[str, Node]) -> None:
    """No policy judges a person, so their changes need none of what `effects` works out."""
    for path, node in final.items():
        tags = frozenset({"destructive"} if path in lost else ())
        view.ctx.declare(Action(syscall if node or syscall == Move.syscall else Delete.syscall, {}, path, tags))


def _require_room(ctx: Context, changes: list[Change], growth: Counter[int], lost: dict[str, Node]) -> None:
    if ctx.caller.process:  # its writes pile up as old versions too
        growth[ctx.caller.account.uid] += sum(len(change.data or b"") for change in changes)
    else:  # emptying or deleting a file works however full the storage is
        for change in changes:
            if change.data and (old := lost.get(change.path)):
                growth[old.uid] += old.size
    storage.require_room_for_all(ctx.tx, growth)


def _write_live(ctx: Context, mount: live.LiveMount, change: Change) -> None:
    node = change.after or change.before
    if mount.write is None or node is None or node.kind != "file":
        raise failure(errno.EROFS, change.path)
    data = None if change.data is None else bytes(change.data)
    if change.after and data is None and (data := blobs.read(ctx.tx, node.ref)) is None:  # a copy of a stored file
        raise changed_meanwhile(change.path)
    mount.write(ctx, change.path, data)


def _rebased(before: Node, after: Node, current: Node) -> Node:
    """A mode, owner or time that the change left alone stays as others have set it meanwhile."""
    untouched = (name for name in _ATTRIBUTES if getattr(before, name) == getattr(after, name))
    return replace(after, **{name: getattr(current, name) for name in untouched})


def _final_node(tx: Tx, change: Change, current: Node | None, contents: list[Content]) -> Node | None:
    before, after, data = change.before, change.after, change.data
    if before and after and current and before != current and before.kind == after.kind == current.kind:
        after = _rebased(before, after, current)
    if change.appended and after and data is not None and (current is None or current.kind == "file"):
        if (size := len(data) + (current.size if current else 0)) > MAX_FILE_BYTES:
            raise too_large(change.path)
        if current:
            after = after if before else replace(current, modified_at=after.modified_at)
            return replace(after, ref=blobs.store_appended(tx, current.ref, current.size, data), size=size)
    elif after and current and after.kind == current.kind and change.keeps_stored_content:
        return replace(after, ref=current.ref, size=current.size)
    elif before is None and current and after and current.kind == after.kind == "dir":
        return current
    elif versions.identity(current) != versions.identity(before):
        raise changed_meanwhile(change.path)
    if after is None or after.kind != "file":
        return after
    if data is None:
        if not blobs.exists(tx, after.ref):  # the source of a copy has gone
            raise changed_meanwhile(change.path)
        return after
    contents.append(data)
    return replace(after, ref=data.ref(), size=len(data))


def _require_whole_tree(tx: Tx, final: dict[str, Node | None], current: dict[str, Node], tree: dict[str, Node]) -> None:
    """Nothing may be left without its folder, as when one caller removes a folder in which another adds a file."""
    for path, node in final.items():
        folder = tree.get(posixpath.dirname(path))
        if node and (folder is None or folder.kind != "dir"):
            raise changed_meanwhile(posixpath.dirname(path))
        was_folder = path in current and current[path].kind == "dir"
        if was_folder and (node is None or node.kind != "dir") and nodes.children(tx, path, 1):
            raise changed_meanwhile(path)
