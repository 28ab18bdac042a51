"""The stored and live trees, with changes staged on top. It checks no permissions."""

import posixpath
import threading
from collections import defaultdict

from msgspec import Struct

from gsv.kernel.context import Context
from gsv.kernel.limits.capacity import Capacity
from gsv.protocol.errors import Conflict, TooLarge
from gsv.runtime.fs import blobs, nodes
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.nodes import Node

MAX_STAGED_BYTES = 192 * 2**20
MAX_STAGED_ENTRIES = 200_000
_ENTRY_BYTES = 500


class Change(Struct):
    path: str
    before: Node | None  # the version that the change is based on
    after: Node | None
    data: Content | None = None  # the new content; None keeps that of `after.ref`
    appended: bool = False  # `data` goes at the end of whatever the file holds at the commit
    was_read: bool = False
    was_removed: bool = False  # whatever is there now is another thing of the same name

    @property
    def keeps_stored_content(self) -> bool:
        before, after = self.before, self.after
        return bool(before and after and self.data is None and (before.kind, before.ref) == (after.kind, after.ref))


class Allowance(Capacity):
    """Memory that all open overlays draw on."""

    def draw(self, owner_uid: int, count: int) -> None:
        if count <= 0:
            self.give_back(owner_uid, -count)
        elif not self.take(owner_uid, count):
            raise TooLarge("Your running scripts together hold too many unsaved changes. Try again shortly.")


class Overlay:
    def __init__(self, ctx: Context, allowance: Allowance | None = None) -> None:
        self.ctx = ctx
        self.changes: dict[str, Change] = {}
        self.read: dict[str, Node] = {}  # the first version read of each stored file
        self._bases: dict[str, Node] = {}  # the versions that a later change to those files would rest on
        self._staged_in: dict[str, set[str]] = defaultdict(set)
        self._allowance = allowance
        self._bytes = 0
        self._is_closed = False
        self._lock = threading.Lock()  # a script's last call may still be under way when the overlay is closed

    def clear(self) -> None:
        """Forgets the changes after a commit. What was only read may still be the basis of a change."""
        self._bases = {path: node for path, node in self._bases.items() if path not in self.changes}
        self.changes, self.read = {}, {}
        self._staged_in.clear()
        self._charge(-self._bytes)

    def close(self) -> None:
        """Gives the memory back to the allowance. Nothing more can be staged."""
        with self._lock:
            self._is_closed = True
            if self._allowance:
                self._allowance.draw(self.ctx.caller.owner.uid, -self._bytes)

    def note_read(self, path: str, node: Node) -> None:
        if path not in self.read:
            self.read[path] = self._bases[path] = node

    def note_copied(self, path: str, node: Node) -> None:
        if path not in self.changes:
            self._bases.setdefault(path, node)

    def forget_base(self, path: str) -> None:
        self._bases.pop(path, None)

    def node(self, path: str, prefetched: dict[str, Node] | None = None) -> Node | None:
        if change := self.changes.get(path):
            return change.after
        if live.is_live(path):
            found = live.find(self.ctx, path)
            return live.node(self.ctx, found) if found else None
        return (nodes.fetch(self.ctx.tx, [path]) if prefetched is None else prefetched).get(path)

    def children(self, folder: str, limit: int | None = None, after: str = "") -> dict[str, Node]:
        staged = self._staged_in.get(folder, ())
        if live.is_live(folder):
            found = live.children(self.ctx, folder)
        else:
            found = nodes.children(self.ctx.tx, folder, limit and limit + len(staged), after)
        merged = found | {path: self.changes[path].after for path in staged}
        return dict(sorted((path, node) for path, node in merged.items() if node and path > after)[:limit])

    def content(self, path: str) -> bytes:
        change = self.changes.get(path)
        if change is None and live.is_live(path):
            return live.content(self.ctx, path)
        if change is None:
            node, data = nodes.read_file(self.ctx.tx, path)
            self.note_read(path, node)
            return data
        assert change.after is not None
        if change.data is not None and not (change.appended and change.after.ref):
            return bytes(change.data)
        stored = blobs.read(self.ctx.tx, change.after.ref)
        if stored is None:
            raise changed_meanwhile(path)
        if change.before and change.before.ref == change.after.ref:  # and not a copy of another file
            change.was_read = True
        return stored if change.data is None else b"".join([stored, bytes(change.data)])

    def stage(
        self, path: str, current: Node | None, after: Node | None, data: Content | None = None, appended: bool = False
    ) -> None:
        """`current` is what `node(path)` gives now."""
        change = self.changes.get(path)
        if change is None and len(self.changes) >= MAX_STAGED_ENTRIES:
            raise TooLarge(f"One call may change {MAX_STAGED_ENTRIES} files at most. Do it in parts.")
        self._charge(len(data or b"") + (-len(change.data or b"") if change else _ENTRY_BYTES))
        if change is None:
            change = self.changes[path] = Change(path, self._bases.get(path, current), None, was_read=path in self.read)
            self._staged_in[posixpath.dirname(path)].add(path)
        change.after, change.data, change.appended = after, data, appended
        change.was_removed |= after is None

    def extend(self, change: Change, after: Node, data: bytes) -> None:
        assert change.data is not None
        self._charge(len(data))
        change.data.add(data)
        change.after = after

    def _charge(self, count: int) -> None:
        if self._bytes + count > MAX_STAGED_BYTES:
            raise TooLarge(f"One call may write {MAX_STAGED_BYTES // 2**20} MiB at most. Do it in parts.")
        with self._lock:
            if self._is_closed:
                raise Conflict("The script has ended, so it can change nothing more.")
            if self._allowance:
                self._allowance.draw(self.ctx.caller.owner.uid, count)
            self._bytes += count


def changed_meanwhile(path: str) -> Conflict:
    return Conflict(f"Conflict: {path} was changed by someone else meanwhile. Read it again, then redo the change.")
