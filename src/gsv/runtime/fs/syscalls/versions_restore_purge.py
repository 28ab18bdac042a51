"""Listing, reading, restoring and erasing old versions, and deleting without one.

Only a file's owner does any of it. An old version's mode says who could read it then, and not what its owner has
closed since, so neither modes nor shares let anyone else in.
"""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from gsv.base.tools.errors import file_errors
from gsv.kernel.context import Context
from gsv.kernel.store.columns import load
from gsv.kernel.store.text_index import Erased
from gsv.kernel.store.transaction import marks
from gsv.kernel.table import Table
from gsv.protocol import fs
from gsv.protocol.errors import Conflict, Invalid, NotFound
from gsv.protocol.remedies import Remedy
from gsv.runtime.fs import blobs, chunk_upkeep, nodes, versions
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.nodes import Node, denied
from gsv.runtime.fs.view import View
from gsv.runtime.fs.workspace import Workspace

table = Table()


class _Row(Struct):
    id: int
    change_id: str
    path: str
    before: Node | None
    after: Node | None
    at: int
    author: str
    fate: fs.Fate

    @property
    def old(self) -> Node:
        assert self.before is not None
        return self.before

    def described(self) -> fs.OldVersion:
        return fs.OldVersion(self.id, self.path, self.old.kind, self.old.size, self.fate, self.at, self.author)


@table.read(who="people")
def list_versions(ctx: Context, args: fs.Versions) -> fs.VersionsResult:
    path = _real_path(files := View(ctx), args.path)
    found = (row for row in _versions(files, path) if args.before is None or row.id < args.before)
    page = [row.described() for row in islice(found, args.limit + 1)]
    return fs.VersionsResult(path, page[: args.limit], len(page) > args.limit)


@table.read(who="people")
def get_version(ctx: Context, args: fs.GetVersion) -> fs.GetResult:
    path = _real_path(files := View(ctx), args.path)
    row = _numbered(list(_versions(files, path)), path, args.version)
    if row.old.kind != "file" or (data := blobs.read(ctx.tx, row.old.ref)) is None:
        raise Invalid(
            f"Version {row.id} is not a file, so it has no content.",
            remedy=Remedy("`gsv fs restore` brings it back.", "Restore it to bring it back."),
        )
    return fs.GetResult([fs.Content(row.path, data, row.old.ref)])


@table.write(who="people")
def restore(ctx: Context, args: fs.Restore) -> fs.RestoreResult:
    path = _real_path(files := Workspace(ctx), args.path)
    if not path.startswith("/"):
        raise Invalid(
            "A device's file is not restored in place.",
            remedy=Remedy(
                "`gsv fs cat PATH --version N` prints what it held.", "Download that version to see what it held."
            ),
        )
    chosen = sorted(_chosen(files, path, args.version), key=lambda row: row.path)
    with file_errors():
        for row in chosen:
            _bring_back(files, row)
        commit(files)
    return fs.RestoreResult([row.described() for row in chosen])


@table.write(who="people")
def erase(ctx: Context, args: fs.EraseVersions) -> fs.EraseResult:
    path = _real_path(files := View(ctx), args.path)
    return fs.EraseResult(path, _erase(files, path))


@table.write(who="people")
def purge(ctx: Context, args: fs.Purge) -> fs.PurgeResult:
    """The content goes first, so that on a full disk there is room for the audit entry and the list of stale notes."""
    if posixpath.basename(args.path.rstrip("/")) in (".", ".."):
        raise Invalid("A path that ends in . or .. is not deleted for good. Give the folder's own name.")
    files = Workspace(ctx)
    with file_errors():
        path = _resolved(files, files.absolute(args.path).rstrip("/") or "/", follow=False)
        doomed = _own_tree(files, path)
    erased = _erase(files, path, doomed)
    if not doomed and not erased:
        raise NotFound(
            f"{path} does not exist, and has no old versions of yours.",
            remedy=Remedy("`gsv fs ls` lists what is there.", place="files"),
        )
    if doomed:
        blobs.release_ahead(ctx.tx, {node.ref for node in doomed if node.kind == "file"}, path, nodes.range_under(path))
    chunk_upkeep.drop_some(ctx.tx)
    if doomed:
        nodes.delete_tree(ctx.tx, path)
    return fs.PurgeResult(path, len(doomed), erased)


def _own_tree(files: Workspace, path: str) -> list[Node]:
    """Lists all at or under the path. The right to delete another's file is no right to erase its old version."""
    if live.is_live(path):
        raise denied(path, "it is not a stored file")
    if files.exists(path):
        files.remove(path, recursive=True)  # only staged, for its checks
    found = {change.path: change.before for change in files.overlay.changes.values() if change.before}
    for each, node in found.items():
        if not files.permissions.owns(node):
            raise denied(each, "only its owner can delete it for good")
    return list(found.values())


def _erase(files: View, path: str, doomed: Iterable[Node] = ()) -> int:
    """Also erases what a run keeps of these files for undo, and the same content under their earlier names."""
    rows = list(_rows(files, path))
    ids = {row.id for row in rows}
    held = [*doomed, *(node for row in rows for node in (row.before, row.after) if node)]
    for ref in {node.ref for node in held if node.kind == "file"}:
        ids.update(row.id for row in _own(files, "before_ref = ? AND fate = 'moved'", ref))
    versions.forget_rows(files.ctx.tx, sorted(ids))
    files.ctx.tx.emit(Erased())  # so that the index of notes drops its old text now
    return len(ids)


def _own(files: View, condition: str, *parameters: object) -> Iterator[_Row]:
    rows = files.ctx.tx.each(
        "SELECT owner_uid, id, run_id, path, before, after, at, COALESCE(author, pid), fate FROM file_changes"
        f" WHERE {condition} ORDER BY id DESC",
        *parameters,
    )
    for owner_uid, id_, change_id, path, before, after, at, author, fate in rows:
        both = before and load(before, Node), after and load(after, Node)
        if not path.startswith("/"):
            is_own = owner_uid == files.ctx.caller.owner.uid
        else:
            is_own = any(both) and files.permissions.owns(both[0] or both[1])
        if is_own:
            yield _Row(id_, change_id, path, *both, at, author, fate or ("replaced" if after else "deleted"))


def _rows(files: View, path: str) -> Iterator[_Row]:
    return _own(files, "path = ? OR (path > ? AND path < ?)", path, *nodes.range_under(path))


def _versions(files: View, path: str) -> Iterator[_Row]:
    """Lists the versions at or under the path, newest first."""
    return (
        row for row in _rows(files, path) if versions.identity(row.before) not in (None, versions.identity(row.after))
    )


def _last_at(files: View, path: str) -> Node | None:
    """Returns what the path holds, or else what it held last."""
    return files.overlay.node(path) or next((row.before for row in _own(files, "path = ?", path) if row.before), None)


def _real_path(files: View, typed: str) -> str:
    """A link stands for its target unless its own path has versions. DEVICE:PATH stays as it is if it has any."""
    if ":/" in typed and "\0" not in typed and not typed.startswith("/") and any(_rows(files, typed)):
        return typed
    with file_errors():
        path = _resolved(files, files.absolute(typed), follow=False)
        return path if any(_own(files, "path = ?", path)) else _resolved(files, path, follow=True)


def _resolved(files: View, path: str, *, follow: bool) -> str:
    """Any number of its last names may be gone."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return files.locate(path, follow).path
    folder, name = posixpath.split(path.rstrip("/"))
    return posixpath.normpath(posixpath.join(_resolved(files, folder, follow=True), name))


def _numbered(found: list[_Row], path: str, number: int) -> _Row:
    if row := next((row for row in found if row.id == number), None):
        return row
    raise NotFound(
        f"{path} has no version {number}.",
        remedy=Remedy("`gsv fs versions` lists those that it has.", "Old versions are kept only for a time."),
    )


def _chosen(files: View, path: str, number: int | None) -> list[_Row]:
    found = list(_versions(files, path))
    current = nodes.fetch(files.ctx.tx, list({row.path for row in found}))
    first: _Row | None
    if number is not None:
        first = _numbered(found, path, number)
    elif (last := _last_at(files, path)) and last.kind != "dir":
        now = versions.identity(current.get(path))
        first = next((row for row in found if row.path == path and versions.identity(row.old) != now), None)
    else:
        found = [row for row in found if row.path not in current]
        first = next(iter(found), None)
    if first is None:
        raise NotFound(
            f"{path} has no old version to restore, and nothing deleted under it.",
            remedy=Remedy(
                "`gsv fs versions` lists what is kept: those of your own files, for config/undo/keep_days.",
                "Old versions are kept only for a time.",
            ),
        )
    if first.path == path and first.old.kind != "dir":
        return [first]
    return [row for row in found if row.change_id == first.change_id]


def _bring_back(files: Workspace, row: _Row) -> None:
    """It comes back no more open than it was then, nor than it was last."""
    if row.old.kind == "dir":
        _require_folder(files, row.path)
        return
    _require_folder(files, posixpath.dirname(row.path))
    last, now = _last_at(files, row.path) or row.old, files.overlay.node(row.path)
    if now and now.kind == "dir":
        raise _in_the_way(row.path)
    if now and "link" in (now.kind, row.old.kind):
        files.remove(row.path, recursive=False)
    if row.old.kind == "link":
        files.symlink(row.old.ref, row.path)
    else:
        files.bring_back(row.path, replace(row.old, mode=row.old.mode & (last.mode | 0o700)))
        if not files.is_private(files.locate(row.path)) and _went_with_closed_folder(files, row):
            files.keep_private(row.path)


def _went_with_closed_folder(files: View, row: _Row) -> bool:
    """That folder may have been made again since, as an open one."""
    above = [str(folder) for folder in PurePosixPath(row.path).parents]
    folders = _own(files, f"run_id = ? AND path IN ({marks(above)})", row.change_id, *above)
    return any(each.before and not each.before.mode & 0o011 for each in folders)


def _require_folder(files: Workspace, path: str) -> None:
    """A folder that has gone comes back with its mode, which may be all that kept its files private."""
    if now := files.overlay.node(path):
        if now.kind != "dir":
            raise _in_the_way(path)
        return
    _require_folder(files, posixpath.dirname(path))
    last = _last_at(files, path)
    files.mkdir(path, parents=False)
    if last and last.kind == "dir":
        files.chmod(path, last.mode)


def _in_the_way(path: str) -> Conflict:
    return Conflict(f"Nothing was restored: {path} is in the way, being of another kind now. Move it, and try again.")
