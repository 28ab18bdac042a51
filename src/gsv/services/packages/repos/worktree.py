"""A repository's folder beside its newest commit, as one caller may see and change it."""

import posixpath
from collections.abc import Iterable, Mapping
from functools import cached_property

from gsv.base.tools.errors import file_errors
from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Conflict, Forbidden
from gsv.protocol.remedies import Remedy
from gsv.protocol.repos import Change
from gsv.runtime.fs import blobs, nodes
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.overlay import changed_meanwhile
from gsv.runtime.fs.permissions import ENTER, READ, WRITE, Place
from gsv.runtime.fs.view import View
from gsv.runtime.fs.workspace import Workspace
from gsv.services.packages.git.shapes import EXECUTABLE, FILE, LINK, Content
from gsv.services.packages.repos import records
from gsv.services.packages.repos.ignoring import ignored
from gsv.services.packages.repos.records import Repo


def git_mode(node: Node) -> int:
    return LINK if node.kind == "link" else EXECUTABLE if node.mode & 0o100 else FILE


def content_of(tx: Tx, path: str, node: Node) -> Content:
    data = node.ref.encode() if node.kind == "link" else blobs.read(tx, node.ref)
    if data is None:
        raise changed_meanwhile(path)
    return Content(git_mode(node), data)


def nodes_in(tx: Tx, folder: str) -> dict[str, Node]:
    return {path[len(folder) + 1 :]: node for path, node in nodes.under(tx, folder)}


def folders_above(paths: Iterable[str]) -> set[str]:
    found = set()
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in found:
            found.add(path)
    return found


def changes_between(old: Mapping[str, object], new: Mapping[str, object]) -> list[Change]:
    return [
        Change(path, "deleted" if path not in new else "modified" if path in old else "added")
        for path in sorted(old.keys() | new.keys())
        if old.get(path) != new.get(path)
    ]


def require_readable(files: View, folder: Place, entries: Mapping[str, Node]) -> None:
    """Every file must be readable, since a commit or a clone with a part left out would be a wrong one."""
    caller, places = files.ctx.caller, {"": folder}
    caller.require("fs.read")
    for path, node in sorted(entries.items()):
        above = places[posixpath.dirname(path)]
        assert above.node is not None
        can_pass = above.node.kind != "dir" or files.permissions.modes_allow(above.node, ENTER)
        places[path] = place = Place(f"{folder.path}/{path}", node, above, above.reached_by_modes and can_pass)
        if not files.permissions.allows(place, READ):
            raise Forbidden(
                f"{folder.path} holds, or once held, a file that {caller.account.username} may not read."
                " Its owner can share the folder with `gsv fs share`."
            )
        files.note_read(place.path)
    files.ctx.require_answers()


class Worktree:
    """Making one checks that the caller may read the folder and all of its history."""

    def __init__(self, ctx: Context, repo: Repo) -> None:
        self.ctx, self.repo, self._files = ctx, repo, Workspace(ctx)
        self._place = records.folder_of(self._files, repo)
        index = records.index_of(ctx.tx, repo)
        self.committed = {path: tracked for path, tracked in index.items() if tracked.sha}
        self._present = nodes_in(ctx.tx, self._place.path) if self._place else {}
        if not records.is_owner(ctx, repo):
            records.require_shared(ctx, repo)
            former = {path: tracked.node for path, tracked in index.items()}
            require_readable(self._files, self._folder(), former | self._present)

    @cached_property
    def current(self) -> dict[str, Node]:
        """Returns the files and links that a commit would hold. As in git, a tracked one cannot be ignored."""
        self._folder()
        files = {path: node for path, node in self._present.items() if node.kind != "dir"}
        left_out = ignored(files, lambda path: content_of(self.ctx.tx, path, files[path]).data) - self.committed.keys()
        return {path: node for path, node in files.items() if path not in left_out}

    @cached_property
    def changes(self) -> list[Change]:
        old = {path: (git_mode(tracked.node), tracked.node.ref) for path, tracked in self.committed.items()}
        return changes_between(old, {path: (git_mode(node), node.ref) for path, node in self.current.items()})

    def current_with_folders(self) -> dict[str, Node]:
        return self.current | {path: self._present[path] for path in folders_above(self.current)}

    def require_writable(self) -> None:
        if not self._files.permissions.allows(self._folder(), WRITE):
            raise Forbidden(f"{self.repo.folder} is read-only for you. Its owner can widen that with `gsv fs share`.")

    def check_out(self, wanted: Mapping[str, Content | None]) -> None:
        """Writes or removes files as the caller, so rights, policy and undo all apply."""
        files, root = self._files, self._folder().path
        with file_errors():
            for path, content in wanted.items():
                node = self.current.get(path)
                if node and (content is None or LINK in (content.mode, git_mode(node))):
                    files.remove(f"{root}/{path}", recursive=False)
            for path in sorted(folders_above(path for path in wanted if wanted[path] is None), reverse=True):
                if not files.overlay.children(f"{root}/{path}", 1):
                    files.remove(f"{root}/{path}", recursive=False)
            for path in sorted(folders_above(path for path in wanted if wanted[path])):
                files.mkdir(self._unlinked(f"{root}/{path}"), parents=True)
            for path, content in wanted.items():
                if content:
                    self._write(self._unlinked(f"{root}/{path}"), content)
            commit(files)

    def _write(self, path: str, content: Content) -> None:
        files = self._files
        if (node := files.overlay.node(path)) and node.kind == "dir":
            files.remove(path, recursive=False)
        if content.mode == LINK:
            files.symlink(content.data.decode(), path)
            return
        files.write(path, content.data)
        node = files.overlay.changes[path].after
        if node and git_mode(node) != content.mode:
            files.chmod(path, node.mode | 0o100 if content.mode == EXECUTABLE else node.mode & 0o666)

    def _unlinked(self, path: str) -> str:
        if (node := self._files.overlay.node(path)) and node.kind == "link":
            raise Conflict(f"{path} is a link, and the commit has something else there. Remove the link.")
        return path

    def _folder(self) -> Place:
        if self._place is None:
            raise Conflict(
                f"The folder of {self.repo.name}, {self.repo.folder}, is gone.",
                remedy=Remedy(
                    f"Move it back, or make it again and restore its files with `repo discard {self.repo.name}`.",
                    "Move it back, or restore it.",
                    "files",
                ),
            )
        return self._place
