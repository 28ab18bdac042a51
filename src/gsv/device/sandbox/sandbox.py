"""One device's sandbox: its layers, its secrets and its starter, which last from the first command until it stops."""

import fcntl
import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from gsv.base.sandbox import bubblewrap, overlay
from gsv.base.scrubbing import Scrubber
from gsv.device import secrecy
from gsv.device.sandbox import layers, view
from gsv.device.sandbox.git import Git
from gsv.device.sandbox.layers import Mount, Overlaid
from gsv.device.sandbox.starting import Starter
from gsv.device.sandbox.watch import Watch
from gsv.device.workspace import Workspace
from gsv.protocol.fs import is_within


def obstacle_for(workspace: Workspace) -> str | None:
    """Gives the reasons that are known without trying."""
    if sys.platform != "linux" or bubblewrap.program() is None:
        return "It needs Linux with bubblewrap, as from `sudo apt install bubblewrap`."
    if is_within(workspace.home, workspace.root):
        return "The folder holds your whole home. Work in a project's folder."
    return None


class Sandbox:
    def __init__(self, workspace: Workspace, state: Path) -> None:
        self.workspace, self.top = workspace, view.top_for(workspace)
        self.lock = threading.RLock()  # for the kept layers and the watch
        self._numbers = count()
        self._outputs: set[str] = set()  # those in the folder's kept layer
        self._hiding: tuple[list[str], str] | None = None
        self._cache_mounts: dict[str, Mount] | None = None
        self._cache_names: list[str] = []
        self.running = 0
        self._masked: tuple[dict[str, int], Scrubber] = {}, Scrubber(())
        with ExitStack() as stack:
            self.scratch = _new_scratch(state, stack)
            self._removals = stack.enter_context(ThreadPoolExecutor(1, "sandbox"))
            self._starter = Starter(self.scratch)
            stack.callback(lambda: self._starter.close())
            self.git = Git(self.top)
            self._watch = Watch(self.top, self.git)
            stack.callback(self._watch.close)
            self.view = view.View(workspace, self.top, self.scratch)
            self.folder = Overlaid(self.scratch, "folder", self.top)
            self._caches = [Overlaid(self.scratch, f"cache{n}", path) for n, path in enumerate(self.view.caches)]
            self.catch_up()
            self._cleanup = stack.pop_all()

    def close(self) -> None:
        with self.lock:
            self._cleanup.close()

    def starter(self) -> Starter:
        if not self._starter.is_alive:
            self._starter.close()
            self._starter = Starter(self.scratch)
            self.renew_caches()
        return self._starter

    def new_name(self) -> str:
        os.mkdir(f"{self.scratch}/{(name := str(next(self._numbers)))}")
        return name

    def discard(self, name: str) -> None:
        self._removals.submit(layers.remove, f"{self.scratch}/{name}")

    def cache_mounts(self) -> dict[str, Mount]:
        """Commands share them, which spares each the mounting."""
        if self._cache_mounts is None:
            self._cache_names.append(name := self.new_name())
            self._cache_mounts = {cache.real: cache.prepare(name) for cache in self._caches}
        while len(self._cache_names) > 1 and not self.running:
            self.discard(self._cache_names.pop(0))
        return self._cache_mounts

    def renew_caches(self) -> None:
        """An overlay may go on missing a file that it has missed once, although a download has brought it."""
        with self.lock:
            self._cache_mounts = None

    def catch_up(self) -> None:
        """What has changed in the real folder is newer than what a command left over it."""
        if changed := self._watch.catch_up():
            self.drop(list(changed))

    def keep(self, upper: str, name: str) -> None:
        self.folder.keep(upper, name)
        self._outputs.add(name)

    def drop(self, names: list[str]) -> None:
        """Drops each kept output that holds one of these names, or lies in one."""
        given = set(names)
        holding = {folder for name in names for folder in layers.folders_above(name)} if self._outputs else set()
        for output in list(self._outputs):
            if output in holding or not given.isdisjoint(("", output, *layers.folders_above(output))):
                self._outputs.remove(output)
                self.folder.drop(output)

    def secrets(self) -> tuple[list[str], Scrubber]:
        """Returns the names to hide, and what masks the others. Git would take a hidden tracked file for deleted."""
        tracked = self.git.tracked(self._watch.secrets)
        paths = (f"{self.top}/{name}" for name in (*tracked, ".git/config"))
        masked = {path: status.st_ctime_ns for path in paths if (status := layers.status_of(path))}
        if masked != self._masked[0]:
            self._masked = masked, Scrubber(value for path in masked for value in secrecy.values_in(path))
        state = (path[len(self.top) + 1 :] for path in self.workspace.protected if is_within(path, self.top))
        return sorted({*self._watch.secrets - tracked, *state}), self._masked[1]

    def layer_hiding(self, hidden: list[str]) -> str:
        """An older one stays, since a command may be running on it."""
        if self._hiding is None or self._hiding[0] != hidden:
            layer = f"{self.scratch}/{(name := self.new_name())}"
            for each in hidden:
                if not set(layers.folders_above(each)).intersection(hidden):
                    with suppress(FileNotFoundError):  # it has just gone
                        layers.copy_folders_above(each, self.top, layer)
                        overlay.mark_deleted(f"{layer}/{each}")
            self._hiding = hidden, name
        return self._hiding[1]


def _new_scratch(state: Path, stack: ExitStack) -> str:
    """Each is locked while its device runs, so those of killed devices can be told and removed."""
    (parent := state / "sandboxes").mkdir(0o700, parents=True, exist_ok=True)
    with ExitStack() as sweeping:
        _lock(str(parent), sweeping, fcntl.LOCK_EX)
        for old in parent.iterdir():
            with suppress(BlockingIOError, FileNotFoundError):
                _lock(str(old), sweeping, fcntl.LOCK_EX | fcntl.LOCK_NB)
                layers.remove(str(old))
        scratch = tempfile.mkdtemp(dir=os.path.realpath(parent))
        _lock(scratch, stack, fcntl.LOCK_EX)
    stack.callback(layers.remove, scratch)
    return scratch


def _lock(folder: str, stack: ExitStack, how: int) -> None:
    stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
    fcntl.flock(descriptor, how)
