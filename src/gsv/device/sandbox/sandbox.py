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
from typing import NamedTuple

from gsv.base.sandbox import bubblewrap, overlay
from gsv.base.scrubbing import Scrubber
from gsv.device import secrecy
from gsv.device.git import Git
from gsv.device.sandbox import layers, view
from gsv.device.sandbox.layers import Mount, Overlaid
from gsv.device.sandbox.starting import NoSandbox, Started, Starter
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


class _Plan(NamedTuple):
    hiding: str
    caches: dict[str, Mount]
    tools: list[str]
    closed: list[str]
    env: dict[str, str]
    inodes: list[int]  # a mount goes on showing a file that has been replaced


class Sandbox:
    def __init__(self, workspace: Workspace, state: Path) -> None:
        self.workspace, self.top = workspace, view.top_for(workspace)
        self.lock = threading.RLock()  # for the kept layers and the watch
        self._numbers = count()
        self._outputs: set[str] = set()  # those in the folder's kept layer
        self._hiding: tuple[list[str], str] | None = None
        self._cache_mounts: dict[str, Mount] | None = None
        self._cache_names: list[str] = []
        self._running = 0
        self._spare: tuple[_Plan, str, Started] | None = None
        self._plan: _Plan | None = None  # the latest, or None once it is closed
        self._masked: tuple[dict[str, int], Scrubber] = {}, Scrubber(())
        with ExitStack() as stack:
            self.scratch = _new_scratch(state, stack)
            self._chores = stack.enter_context(ThreadPoolExecutor(1, "sandbox"))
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
            self._plan = None
            self._drop_spare()
        self._cleanup.close()

    def begin(self, cwd: str, script: str, hidden: list[str], env: dict[str, str]) -> tuple[str, Started]:
        """Returns a sandbox that waits for the script, and the name of its layer. The lock must be held."""
        if not self._starter.is_alive:
            self._drop_spare()
            self._starter.close()
            self._starter = Starter(self.scratch)
            self.renew_caches()
        tools, closed = self.view.look(cwd, script), list(self.view.closed())
        inodes = [os.stat(path).st_ino for path in (self.top, *tools)]
        self._plan = plan = _Plan(self._layer_hiding(hidden), self._caches_now(), tools, closed, env, inodes)
        if self._spare and self._spare[0] != plan:
            self._drop_spare()
        (_, name, started), self._spare = self._spare or self._start(plan), None
        self._running += 1
        return name, started

    def note_end(self) -> None:
        """Starts the next command's sandbox ahead, which is most of the cost. The lock must be held."""
        self._running -= 1
        if self._plan:
            self._chores.submit(self._make_spare)

    def _make_spare(self) -> None:
        with self.lock, suppress(NoSandbox):  # the next command meets that too, and reports it
            if self._plan and not self._spare and self._plan.caches is self._cache_mounts:
                self._spare = self._start(self._plan)

    def _drop_spare(self) -> None:
        if self._spare:
            (_, name, started), self._spare = self._spare, None
            started.abandon()
            self.discard(name)

    def _start(self, plan: _Plan) -> tuple[_Plan, str, Started]:
        name = self.new_name()
        mounts = plan.caches | {self.top: self.folder.prepare(name, plan.hiding)}
        overlays = {real: f"{self.scratch}/{mount.folder}" for real, mount in mounts.items()}
        return plan, name, self._starter.start([*mounts.values()], self.view.arguments(overlays, plan.tools), plan.env)

    def new_name(self) -> str:
        os.mkdir(f"{self.scratch}/{(name := str(next(self._numbers)))}")
        return name

    def discard(self, name: str) -> None:
        if self._plan:  # otherwise the whole scratch folder is going
            self._chores.submit(layers.remove, f"{self.scratch}/{name}")

    def _caches_now(self) -> dict[str, Mount]:
        """Commands share them, which spares each the mounting."""
        if self._cache_mounts is None:
            self._cache_names.append(name := self.new_name())
            self._cache_mounts = {cache.real: cache.prepare(name) for cache in self._caches}
        while len(self._cache_names) > 1 and not self._running:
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

    def _layer_hiding(self, hidden: list[str]) -> str:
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
