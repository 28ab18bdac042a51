"""Reads a command's upper layer as changes to the real folder."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator

from gsv.base.sandbox import overlay
from gsv.device import secrecy
from gsv.device.files import versions
from gsv.device.git import Git
from gsv.device.sandbox import derived
from gsv.device.sandbox.layers import Overlaid, folders_above, is_folder, status_in, status_of
from gsv.device.workspace import Workspace
from gsv.protocol.driver import MAX_CHANGED_BYTES, Change, Version
from gsv.protocol.errors import Conflict

_MOST_CHANGES, _MOST_BYTES = 4000, 64 * 2**20  # what one call can carry
_GIT_OBJECT = re.compile(r"/\.git/(modules/[^/]+/)?objects/([0-9a-f]{2}(/[0-9a-f]+)?|pack/pack-[0-9a-f]+\.\w+)$")


class TooMuch(Exception):
    """The changes cannot be kept for undo."""


def store_of(git_object: str) -> str:
    return git_object.rpartition("/objects/")[0] + "/objects"


def touches(upper: str, name: str) -> bool:
    """Says whether the command wrote this entry, or removed a folder that holds it."""
    for folder in folders_above(name):
        if not status_of(path := f"{upper}/{folder}"):
            return False
        if not is_folder(path) or overlay.is_opaque(path):
            return True
    return bool(status_of(f"{upper}/{name}"))


class Sorted:
    """The layer's entries. `outputs` are the outermost of those that git ignores, or that are derived."""

    def __init__(self, folder: Overlaid, upper: str, git: Git) -> None:
        self._real, self._upper = folder.real, upper
        self._inside: dict[str, list[str]] = {}
        self._derived: set[str] = set()
        names = [name for name in self._walk("") if ".git" not in name.split("/")]
        asked = (name for name in names if name not in self._derived and not self._holds_only_derived(name))
        ignored = {name.rstrip("/") for name in git.ignored(map(self._as_git_names, asked))} | self._derived
        ignored = {name for name in ignored if not secrecy.has_secret_name(posixpath.basename(name))}
        self._ignored = ignored - git.tracked(ignored)
        self.outputs = list(self._outputs_in(""))

    def is_derived(self, name: str) -> bool:
        return name in self._derived or self._holds_only_derived(name)

    def is_cache(self, name: str) -> bool:
        """A folder counts if the command wrote only caches in it, as Python does in a virtual environment."""
        if derived.is_cache(name):
            return True
        inner = os.listdir(path) if is_folder(path := f"{self._upper}/{name}") and not overlay.is_opaque(path) else []
        return bool(inner) and all(self.is_cache(f"{name}/{each}") for each in inner)

    def _holds_only_derived(self, name: str) -> bool:
        return bool(inner := self._inside.get(name)) and all(map(self.is_derived, inner or ()))

    def _walk(self, folder: str) -> Iterator[str]:
        self._inside[folder] = [posixpath.join(folder, it) for it in sorted(os.listdir(f"{self._upper}/{folder}"))]
        for name in self._inside[folder]:
            yield name
            path, real = f"{self._upper}/{name}", f"{self._real}/{name}"
            if derived.is_derived(real if os.path.lexists(real) else path):
                self._derived.add(name)
            elif is_folder(path) and not overlay.is_opaque(path):
                yield from self._walk(name)

    def _as_git_names(self, name: str) -> str:
        return f"{name}/" if is_folder(f"{self._upper}/{name}") and not status_of(f"{self._real}/{name}") else name

    def _outputs_in(self, folder: str) -> Iterator[str]:
        for name in self._inside.get(folder, ()):
            if name in self._ignored:
                yield name
                continue
            inner = list(self._outputs_in(name))
            is_made_for_them = inner and inner == self._inside[name] and not status_of(f"{self._real}/{name}")
            yield from [name] if is_made_for_them else inner


class Differences:
    """Collects changes in the order in which they can be made."""

    def __init__(self, workspace: Workspace, folder: Overlaid, git: Git, began_ns: int) -> None:
        self._workspace, self._folder, self._git, self._began_ns = workspace, folder, git, began_ns
        self.changes: list[Change] = []
        self.times: dict[str, int] = {}  # builds go by these
        self.replaced: list[str] = []  # the entries that leave nothing of a lower layer
        # Git's new objects are not for undo to remove, since a later commit may rely on them.
        self.objects: list[str] = []
        self._bytes = 0

    def add_all_but(self, upper: str, outputs: list[str]) -> None:
        for name in sorted(os.listdir(upper), key=lambda name: (name == ".git", name)):
            self._add(name, [upper], True, True, frozenset(outputs))

    def add_output(self, upper: str, name: str) -> None:
        """What earlier commands left of it comes too, or the folder would get half a build."""
        layers = [layer for layer in (upper, self._folder.kept) if status_in(layer, name)]
        self._add(name, layers, True, True, frozenset())

    def _add(self, name: str, layers: list[str], shows_real: bool, has_real: bool, skipped: frozenset[str]) -> None:
        """With `shows_real` false, what no layer has is deleted. With `has_real` false, its folder is new."""
        if name in skipped:
            return
        real = f"{self._folder.real}/{name}"
        layers = [layer for layer in layers if status_of(f"{layer}/{name}")]
        path = f"{layers[0]}/{name}" if layers else None
        if path and overlay.is_deletion(os.lstat(path)):
            path = None
        old = status_of(real) if has_real else None
        was_folder = old is not None and stat.S_ISDIR(old.st_mode)
        if path and is_folder(path):
            merged = []
            for layer in layers:
                is_merged = is_folder(f"{layer}/{name}")
                merged += [layer] if is_merged else []
                if not is_merged or overlay.is_opaque(f"{layer}/{name}"):
                    shows_real = False
                    self.replaced.append(name)
                    break
            if not was_folder or self._has_new_mode(name, path):
                self._note(name, path, old)
            inner = {each for layer in merged for each in os.listdir(f"{layer}/{name}")}
            for each in sorted(inner.union(os.listdir(real) if was_folder and not shows_real else ())):
                self._add(f"{name}/{each}", merged, shows_real, was_folder, skipped)
            return
        self.replaced.append(name)
        for each in sorted(os.listdir(real)) if was_folder else ():
            self._add(f"{name}/{each}", [], False, True, frozenset())
        if path or old:
            self._note(name, path, old)

    def _has_new_mode(self, name: str, path: str) -> bool:
        """The command may have seen a layer's copy of the folder, with an older mode."""
        seen = (status_in(self._folder.kept, name), status_of(f"{self._folder.real}/{name}"))
        return os.lstat(path).st_mode not in [status.st_mode for status in seen if status]

    def _note(self, name: str, path: str | None, old: os.stat_result | None) -> None:
        real, new = f"{self._folder.real}/{name}", os.lstat(path) if path else None
        if new and _GIT_OBJECT.search(real):
            self.objects += [] if old else [name]  # one that is there already was only touched
            return
        if path and old and f"/{name}".endswith("/.git/index"):  # noqa: SIM102
            if self._git.is_only_refreshed(name.removesuffix(".git/index"), path):
                return
        before = versions.current(real, with_data=True) if old else None
        after = versions.current(path, with_data=True) if path else None
        if _is_same(before, after):
            return
        if old and not stat.S_ISDIR(old.st_mode) and old.st_ctime_ns > self._began_ns:
            raise Conflict(f"Conflict: {real} changed while the command ran, so none of its changes were made.")
        sizes = [version.size for version in (before, after) if version]
        self._bytes += sum(sizes)
        if max(sizes) > MAX_CHANGED_BYTES or self._bytes > _MOST_BYTES or len(self.changes) >= _MOST_CHANGES:
            raise TooMuch
        f"{real}{after and after.ref}".encode()  # raises for a name that a question could not show
        if after and new:
            after.mode &= 0o2777 if after.kind == "dir" else 0o777
            self.times[real] = new.st_mtime_ns
        sets_mode = bool(before and after and before.mode != after.mode)
        self.changes.append(Change(self._workspace.place(real), before, after, sets_mode))


def _is_same(before: Version | None, after: Version | None) -> bool:
    return bool(before and after and (before.kind, before.ref, before.mode) == (after.kind, after.ref, after.mode))
