"""What a caller's sandbox shows of the native files: all that the caller may read without a question."""

import hashlib
from contextlib import suppress

from msgspec.structs import replace

from gsv.kernel.accounts import ROOT_UID
from gsv.kernel.approval import grants
from gsv.kernel.context import Context
from gsv.kernel.store.columns import dump
from gsv.protocol.errors import Conflict
from gsv.runtime.fs import blobs
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.permissions import ENTER, PACKAGES, READ, WRITE, Place
from gsv.runtime.fs.view import View
from gsv.runtime.shell.real.manifest import Shown

_REDIRECTED = ("/tmp", PACKAGES)  # each leads a person to a folder of their own
_NOT_NATIVE = ("/dev", "/opt", "/usr")


class Visibility:
    def __init__(self, ctx: Context) -> None:
        self._ctx, caller = ctx, ctx.caller
        self._files = View(Context(ctx.tx, replace(caller, policies=())))  # the policies are applied here instead
        self.reads_freely = all(policy.allows_every("fs.read") for policy in caller.policies)

    def key(self) -> str:
        """Callers with the same key are shown the same."""
        caller = self._ctx.caller
        facts: list[object] = [caller.is_root, caller.borrows_rights, caller.mounts, caller.can("fs.read")]
        if not self.reads_freely:
            facts += [[list(policy.listed()) for policy in caller.policies], caller.cwd]
        return f"{caller.account.uid}-{hashlib.sha256(dump(facts).encode()).hexdigest()[:16]}"

    def terms(self) -> object:
        """When this changes, any file may have come into view or left it."""
        caller, tx = self._ctx.caller, self._ctx.tx
        uids = caller.account.uid, caller.owner.uid
        shares = tx.all("SELECT path, writable FROM shares WHERE uid IN (?, ?) ORDER BY path, writable", *uids)
        return shares, not self.reads_freely and [grant.scope for grant in grants.in_force(tx, caller)]

    def of_path(self, path: str) -> Shown | None:
        place = self._files.visible(path)
        return self._shown(place) if place else None

    def children(self, folder: str) -> dict[str, Shown]:
        with suppress(OSError):  # it is closed to the caller, or has just gone
            places = self._files.entries(self._files.existing(folder, follow=False)[0])
            return {place.path: shown for place in places if (shown := self._shown(place))}
        return {}

    def content(self, shown: Shown) -> bytes:
        """Raises `Conflict` if the file has been replaced meanwhile."""
        if shown.node.kind == "link":
            return shown.node.ref.encode()
        if shown.is_hidden or shown.node.kind == "dir":
            return b""
        if (data := blobs.read(self._ctx.tx, shown.node.ref)) is None:
            raise Conflict("A file was replaced while the shell was being prepared.")
        return data

    def unhidden(self, shown: Shown) -> Shown:
        return replace(shown, is_hidden=False, mode=shown.node.mode)

    def _shown(self, place: Place) -> Shown | None:
        node, allows = place.node, self._files.permissions.allows
        if node is None or live.is_live(place.path) or place.path in _NOT_NATIVE:
            return None
        if place.path in _REDIRECTED:
            with suppress(OSError):
                return Shown(Node("link", 0, 0o777, 0, 0, 0, self._files.locate(place.path).path), 0o777)
            return None
        if node.kind == "link":
            return None if self._could_mislead(place) else Shown(node, 0o777)
        on_the_way = node.kind == "dir" and self._files.permissions.leads_to_share(place.path)
        if not (on_the_way or allows(place, READ)) or not self._may_read(place, node):
            return Shown(node, 0o100 if node.kind == "dir" and allows(place, ENTER) else 0, is_hidden=True)
        runs = node.mode & 0o100 if node.kind == "file" else on_the_way or allows(place, ENTER)
        own_bits = READ | (WRITE if allows(place, WRITE) else 0) | (ENTER if runs else 0)
        return Shown(node, own_bits << 6 | node.mode & 0o077, is_private=self._files.is_private(place))

    def _could_mislead(self, link: Place) -> bool:
        """A process with a person's rights follows no link that someone else could have pointed at anything."""
        caller, folder = self._ctx.caller, link.parent and link.parent.node
        is_own = folder and folder.uid in (caller.account.uid, ROOT_UID) and not folder.mode & 0o022
        return caller.borrows_rights and not is_own

    def _may_read(self, place: Place, node: Node) -> bool:
        if node.kind == "file" and not self._ctx.caller.can("fs.read"):
            return False
        if self.reads_freely:
            return True
        verdict = self._ctx.judge(self._files.action("fs.read", place.path)).verdict
        # A folder that a rule covers stays open on the way to where the script starts.
        return verdict == "auto" or (node.kind == "dir" and (verdict == "ask" or self._leads_to_cwd(place.path)))

    def _leads_to_cwd(self, folder: str) -> bool:
        return f"{self._ctx.caller.cwd}/".startswith(f"{folder}/")
