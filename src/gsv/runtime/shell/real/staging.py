"""Turns what a sandbox changed into staged changes, under the rules that every other change obeys."""

import errno
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from gsv.base.tools.hashing import hash_of
from gsv.protocol.errors import Conflict
from gsv.runtime.fs import renames
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.nodes import Node, denied
from gsv.runtime.fs.overlay import changed_meanwhile
from gsv.runtime.fs.versions import identity
from gsv.runtime.fs.workspace import Workspace
from gsv.runtime.shell.real import script_text
from gsv.runtime.shell.real.manifest import Shown
from gsv.runtime.shell.real.messages import Entry, WasRead
from gsv.runtime.shell.real.mirror import Mirror, Pending
from gsv.runtime.shell.real.visibility import Visibility


class Staging:
    """One script's files. It knows the version of each that the sandbox has, which is what a change is based on."""

    def __init__(self, files: Workspace, mirror: Mirror, script: str) -> None:
        self.files, self._mirror, self._script = files, mirror, script
        self.generation = ""  # of the mirror, as the script found it
        self.umask = 0o022 if files.ctx.caller.account.kind == "human" else 0o077
        self.changed_elsewhere = Pending(set())
        self.earlier: dict[str, Shown | None] = {}
        self._newer: dict[str, Shown | None] = {}  # what the sandbox has in place of the mirror's entries
        self._before_news: dict[str, Shown | None] = {}  # the same, before the latest updates
        self.made_private: set[str] = set()
        self._appends_to_variable = script_text.only_appends_to(script, "$")
        self._removed: dict[str, Shown] = {}
        self._news: set[str] = set()
        self._opened: set[str] = set()  # the script has written these, and may hold them open
        self._overtaken: set[str] = set()  # changed by others under the script, which may then only append to them
        self._public_refs: set[str] = set()
        self._sets_modes = script_text.sets_modes(script)

    def shown(self, path: str) -> Shown | None:
        if path in self._newer:
            return self._newer[path]
        with self._mirror.lock:
            return self.earlier[path] if path in self.earlier else self._mirror.get(path, self.generation)

    def note_reads(self, read: WasRead) -> None:
        for path in read.paths:
            if (shown := self.shown(path)) and shown.node.kind == "file" and not live.is_live(path):
                self.files.note_outside_read(
                    path, shown.node, is_private=shown.is_private, is_rewritten=path in read.rewritten
                )
                if not shown.is_private:
                    self._public_refs.add(shown.node.ref)
        if not read.is_complete:
            self.files.assume_all_read()

    def stage(self, entry: Entry) -> None:
        with self._writable(posixpath.dirname(entry.path)):
            self._stage(entry)

    @contextmanager
    def _writable(self, path: str) -> Iterator[None]:
        """The script may have made a thing read-only after changing it, and its owner may always undo that."""
        node = None if live.is_live(path) else self.files.overlay.node(path)
        if node is None or node.kind == "link" or node.mode & 0o200 or not self.files.permissions.owns(node):
            yield
            return
        self.files.chmod(path, node.mode | 0o700)
        yield
        if now := self.files.overlay.node(path):
            self.files.chmod(path, now.mode & 0o077 | node.mode & 0o700)

    def _stage(self, entry: Entry) -> None:
        path, old = entry.path, self.shown(entry.path)
        if old and old.is_hidden and not (old.node.kind == entry.kind == "dir" and old.mode == entry.mode):
            raise denied(path, "it may not be read here, so a script cannot change it")
        if old and old.node.kind != entry.kind:
            self._remove(path, old)
            old = None
        if entry.kind == "gone":
            return
        content = Content.of(entry.data)
        if entry.kind == "file":
            self._opened.add(path)
        if entry.kind == "file":
            self._stage_file(entry, content, old)
        elif entry.kind == "link":
            self._stage_link(entry, old)
        elif old is None:
            self.files.mkdir(path, parents=True)
        if entry.kind == "dir" and old and old.mode == entry.mode:
            return
        if entry.kind != "link" and not live.is_live(path):
            self._stage_mode(entry, old)
        node = replace(self._node(path), size=len(entry.data))
        if (
            self.files.has_read_private
            and entry.mode & 0o077
            and not node.mode & 0o077
            and not (old and old.is_private)
        ):
            self.made_private.add(path)
        node = replace(node, ref=content.ref()) if entry.kind == "file" else node
        self._newer[path] = Shown(node, entry.mode, is_private=bool(old and old.is_private))

    def keep_modes_of_moves(self) -> None:
        """`mv` reads a folder to move it. One private file in there must not make the others private."""
        removed, self._removed = self._removed, {}
        if removed and self.made_private:
            before = {path: (shown.node, None) for path, shown in removed.items()}
            after = {path: (None, shown.node) for path, shown in self._newer.items() if shown}
            for old, new in sorted(renames.find({**before, **after}).items()):
                if new in self.made_private and not removed[old].is_private and (shown := self._newer[new]):
                    self.files.chmod(new, shown.node.mode | removed[old].node.mode & shown.mode & 0o077)
                    self.made_private.discard(new)

    def has_news(self, new_visibility: Callable[[], Visibility]) -> bool:
        """Notes the paths at which others have changed what the sandbox shows."""
        if (paths := self.changed_elsewhere.take()) != set():
            visibility = new_visibility()
            paths = {*self._all_under("/"), *_walk(visibility, "/")} if paths is None else paths
            self._news |= {it for it in paths - {"/"} if self._is_outdated(it, visibility.of_path(it))}
        return bool(self._news)

    def updates(self, new_visibility: Callable[[], Visibility], *, is_own: bool) -> Iterator[Entry]:
        """Yields the news. Unless the script's own command brought it, what the script read before may be outdated."""
        if not self.has_news(new_visibility):
            return
        paths, self._news, visibility = self._news, set(), new_visibility()
        self._before_news = {path: self._newer[path] for path in paths if path in self._newer}
        for path in sorted(paths):
            new, above = visibility.of_path(path), self.shown(folder := posixpath.dirname(path))
            if not is_own and (path in self._opened or script_text.names_only_to_append(self._script, path)):
                continue  # replacing it would race with the script's write
            if self._is_outdated(path, new) and (folder == "/" or (above and not above.is_hidden)):
                with suppress(Conflict):  # it has been replaced again, and so is among the next look's paths
                    yield self.provide(path, new, visibility.content(new) if new else b"")
                    if not is_own and not (new and new.node.kind == "dir"):
                        self._overtaken.add(path)

    def take_back(self, paths: list[str]) -> None:
        """The sandbox declined these of the latest updates, so its changes are based on what it had before."""
        for path in paths:
            self._newer.pop(path, None)
            if path in self._before_news:
                self._newer[path] = self._before_news[path]
            self._overtaken.add(path)

    def _is_outdated(self, path: str, new: Shown | None) -> bool:
        if _content_of(self.shown(path)) == _content_of(new):
            return False
        changes = (
            self.files.overlay.changes
        )  # the script's unsaved changes stay, and so does the folder that they are in
        return path not in changes and not any(each.startswith(f"{path}/") for each in changes)

    def provide(self, path: str, shown: Shown | None, data: bytes) -> Entry:
        """Notes that the sandbox is about to be given this version."""
        self._newer[path] = shown
        self.files.overlay.forget_base(path)
        if shown is None:
            self._newer.update(dict.fromkeys(self._all_under(path)))
            return Entry(path, "gone")
        return Entry(path, shown.node.kind, shown.mode, shown.node.modified_at, data)

    def _node(self, path: str) -> Node:
        """The way to what has just been staged need not be walked again."""
        change = self.files.overlay.changes.get(path)
        return (change and change.after) or self.files.lstat(path)

    def _stage_file(self, entry: Entry, content: Content, old: Shown | None) -> None:
        path = entry.path
        if old and old.node.ref == content.ref():
            if entry.modified_at != old.node.modified_at and not live.is_live(path):
                self.files.touch(path, entry.modified_at)
            return
        if (kept := self._kept_bytes(entry, old)) is not None:
            with self._writable(path):
                self.files.append(path, entry.data[kept:])
        else:
            self._require_unchanged(path, old)
            with self._writable(path):
                self.files.write_content(path, content, is_public=content.ref() in self._public_refs)
        if entry.modified_at is not None:
            self.files.touch(path, entry.modified_at)

    def _kept_bytes(self, entry: Entry, old: Shown | None) -> int | None:
        """Returns the size that an append began at. Staged as appends, the additions of two scripts both stand."""
        if live.is_live(entry.path) or not self._only_appends_to(entry.path):
            return None
        if entry.path in self.earlier and entry.path not in self._newer:
            if not self._mirror.marks_origins:
                return None
            if origin := re.fullmatch(rf"(\d{{1,12}}) (\S+) {re.escape(entry.path)}", entry.origin):
                return int(origin[1]) if hash_of(entry.data[: int(origin[1])]) == origin[2] else None
        if old and old.node.size:
            grew = len(entry.data) > old.node.size and hash_of(entry.data[: old.node.size]) == old.node.ref
            return old.node.size if grew else None
        if ">>" not in self._script:  # compiling a pattern for each of many files is slow
            return None
        return 0

    def _only_appends_to(self, path: str) -> bool:
        """The first test spares a script that makes thousands of files the second."""
        is_named = self._appends_to_variable or posixpath.basename(path) in self._script
        return is_named and script_text.only_appends_to(self._script, path)

    def _require_unchanged(self, path: str, old: Shown | None) -> None:
        """The stored file must still be the one that the sandbox had. The commit checks it once more."""
        if live.is_live(path) or path in self.files.overlay.changes:
            return
        now = self.files.overlay.node(path)
        if path in self._overtaken or identity(now) != identity(old.node if old else None):
            raise changed_meanwhile(path)

    def _stage_link(self, entry: Entry, old: Shown | None) -> None:
        if old:
            self._remove(entry.path, old)
        self.files.symlink(entry.data.decode(), entry.path)

    def _stage_mode(self, entry: Entry, old: Shown | None) -> None:
        """Only a script that sets modes opens a file up. Any program may close one, or make it executable."""
        node = self._node(entry.path)
        usual = old.mode if old else (0o777 if entry.kind == "dir" else 0o666) & ~self.umask
        if entry.mode == usual:
            return
        runs = entry.mode & 0o100
        if not self.files.permissions.owns(node):
            mode = node.mode & ~0o100 | runs if entry.kind == "file" else node.mode
        elif self._sets_modes and (old or self.files.ctx.caller.account.kind == "human"):
            mode = entry.mode
        else:
            mode = entry.mode & (node.mode | 0o700 | (node.mode & 0o044) >> 2)
        if mode != node.mode:
            self.files.chmod(entry.path, mode)

    def _remove(self, path: str, old: Shown) -> None:
        """It removes what the sandbox had, and not what others have put there since."""
        inside = self._all_under(path) if old.node.kind == "dir" else {}
        for each, shown in sorted({path: old, **inside}.items(), reverse=True):
            if shown.is_hidden:
                raise denied(each, "it may not be read here, so a script cannot move or delete it")
            self._newer[each], self._removed[each] = None, shown
            if self.files.overlay.node(each):
                self._require_unchanged(each, shown)
                try:
                    with self._writable(posixpath.dirname(each)):
                        self.files.remove(each, recursive=False)
                except OSError as error:
                    if error.errno == errno.ENOTEMPTY:
                        raise changed_meanwhile(each) from error
                    raise

    def _all_under(self, folder: str) -> dict[str, Shown]:
        with self._mirror.lock:
            found = self._mirror.manifest.under(folder) | self.earlier | self._newer
        start = folder.rstrip("/") + "/"
        return {path: shown for path, shown in found.items() if shown and path.startswith(start)}


def _content_of(shown: Shown | None) -> tuple[str, str, bool] | None:
    return (shown.node.kind, shown.node.ref, shown.is_hidden) if shown else None


def _walk(visibility: Visibility, folder: str) -> Iterator[str]:
    for path, shown in visibility.children(folder).items():
        yield path
        if shown.node.kind == "dir":
            yield from _walk(visibility, path)
