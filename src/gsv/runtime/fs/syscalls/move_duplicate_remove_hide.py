"""What a person does in a file manager. Agents have the shell for the same."""

import posixpath
from itertools import count

from gsv.base.tools.errors import file_errors
from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol import fs
from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.remedies import Remedy
from gsv.runtime.fs import nodes
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.permissions import Place
from gsv.runtime.fs.syscalls.list_get_put import name_taken, some_of
from gsv.runtime.fs.workspace import Workspace

table = Table()

_REPLACE = Remedy("Add --replace to replace it.", "Replace it", option="replace")
_RENAME = Remedy("Give one of the two another name.", "Give one of the two another name.")


@table.write(who="people", by_effects=True, subject=lambda args: some_of(args.paths))
def move(ctx: Context, args: fs.Move) -> fs.PathsResult:
    files, goals, shares = Workspace(ctx), [], []
    with file_errors():
        for source in _chosen(files, args.paths):
            goals.append(goal := _goal(files, source, args))
            if goal != source.path:
                _require_free(files, source, goal, args.replace)
                files.rename(source.path, goal)
                shares += _moved_shares(files, source, goal)
        commit(files, args.syscall)
    ctx.tx.run_many("INSERT INTO shares (path, uid, writable) VALUES (?, ?, ?)", shares)
    return fs.PathsResult(goals)


@table.write(who="people", by_effects=True, subject=lambda args: some_of(args.paths))
def duplicate(ctx: Context, args: fs.Duplicate) -> fs.PathsResult:
    files, goals = Workspace(ctx), []
    with file_errors():
        for source in _chosen(files, args.paths):
            if (goal := _goal(files, source, args)) == source.path:
                goal = _free_name_beside(files, source)
            _require_free(files, source, goal, args.replace)
            _copy_tree(files, source, goal)
            goals.append(goal)
        commit(files, args.syscall)
    return fs.PathsResult(goals)


@table.write(who="people", by_effects=True, subject=lambda args: some_of(args.paths))
def remove(ctx: Context, args: fs.Remove) -> fs.PathsResult:
    files = Workspace(ctx)
    with file_errors():
        paths = [place.path for place in _chosen(files, args.paths)]
        for path in paths:
            files.remove(path, recursive=True)
        commit(files)
    return fs.PathsResult(paths)


@table.write(who="people", by_effects=True, subject=lambda args: some_of(args.paths))
def hide(ctx: Context, args: fs.Hide) -> fs.PathsResult:
    files, paths = Workspace(ctx), []
    with file_errors():
        for path in sorted(map(files.absolute, args.paths)):
            place, node = files.existing(path)
            if node.uid != ctx.caller.account.uid:
                raise Invalid(f"{place.path} is not in your own files. Move it there to keep it from agents.")
            if args.hidden:
                files.keep_private(place.path)
            elif place.parent and files.is_private(place.parent):
                raise Invalid(f"All of {place.parent.path} is hidden from agents. Show that folder, or move this out.")
            elif place.is_closed:
                files.reopen(place.path)
            paths.append(place.path)
        commit(files, args.syscall)
    return fs.PathsResult(paths)


def _chosen(files: Workspace, typed: list[str]) -> list[Place]:
    """What is inside a chosen folder goes with that folder."""
    if any(posixpath.basename(path.rstrip("/")) in ("", ".", "..") for path in typed):
        raise Invalid("A path that is / or ends in . or .. is not taken here. Give the folder's own name.")
    places = (files.existing(files.absolute(path).rstrip("/"), follow=False)[0] for path in typed)
    by_path = {place.path: place for place in places}
    return [
        place
        for place in by_path.values()
        if not any(above.path in by_path for above in place.upwards() if above is not place)
    ]


def _goal(files: Workspace, source: Place, args: fs.Move | fs.Duplicate) -> str:
    if args.name is not None and (len(args.paths) > 1 or "/" in args.name or args.name in ("", ".", "..")):
        raise Invalid("A new name is for one file or folder, and has no slash.")
    if not files.exists(folder := files.absolute(args.folder)):
        raise NotFound(f"There is no folder {folder[:500]}. Make it first, or choose another.")
    folder = files.directory(folder).path
    if fs.is_within(folder, source.path):
        raise Invalid(f"{source.path} cannot go inside itself. Choose another folder.")
    return posixpath.join(folder, args.name or posixpath.basename(source.path))


def _require_free(files: Workspace, source: Place, goal: str, may_replace: bool) -> None:
    """One of the chosen files never replaces another of them."""
    if there := files.locate(goal, follow=False).node:
        assert source.node is not None
        is_replaceable = there.kind == source.node.kind == "file" and goal not in files.overlay.changes
        if not (is_replaceable and may_replace):
            raise name_taken(goal, _REPLACE if is_replaceable else _RENAME)


def _free_name_beside(files: Workspace, source: Place) -> str:
    is_folder = source.node and source.node.kind == "dir"
    stem, extension = (source.path, "") if is_folder else posixpath.splitext(source.path)
    names = (f"{stem} copy{f' {number}' if number > 1 else ''}{extension}" for number in count(1))
    return next(name for name in names if not files.exists(name))


def _copy_tree(files: Workspace, source: Place, goal: str) -> None:
    assert source.node is not None
    if source.node.kind == "file":
        files.copy(source.path, goal)
    elif source.node.kind == "link":
        files.symlink(source.node.ref, goal)
    else:
        files.mkdir(goal, parents=False)
        if files.is_private(source):
            files.keep_private(goal)
        for entry in files.entries(source):
            _copy_tree(files, entry, posixpath.join(goal, posixpath.basename(entry.path)))


def _moved_shares(files: Workspace, source: Place, goal: str) -> list[tuple[object, ...]]:
    """A folder stays shared when its owner renames it. Shares end when it changes hands, or becomes private."""
    place, node = files.existing(goal, follow=False)
    assert source.node is not None
    if node.uid != source.node.uid or not files.permissions.owns(node):
        return []
    if files.is_private(place) and not files.is_private(source):
        return []
    sql = "SELECT path, uid, writable FROM shares WHERE path = ? OR (path > ? AND path < ?)"
    rows = files.ctx.tx.all(sql, source.path, *nodes.range_under(source.path))
    return [(goal + path[len(source.path) :], *rest) for path, *rest in rows]
