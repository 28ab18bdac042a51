"""What a sandbox has of the host: the system and the toolchains, to read, and overlays of the folder and the caches."""

import os
import posixpath
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gsv.base.sandbox import bubblewrap
from gsv.device import git
from gsv.device.shell import credentials, writable
from gsv.device.workspace import Workspace
from gsv.protocol.fs import is_within

_SYSTEM = ("/usr", "/etc", "/opt", "/sys", "/nix/store", "/snap", "/var/lib/dpkg", "/var/cache/fontconfig")
_TOOLCHAIN_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "DOTNET_ROOT")
_OF_A_RUNTIME = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
_BEFORE_BIN = re.compile(r"(?<![\w./~@+-])([\w./~@+-]+)/bin/")  # a command may name an environment that is elsewhere
_MOST_ENVIRONMENTS = 5
_TEMPORARY = ("/tmp", "/var/tmp")
_LEVELS_OF_ETC = 3


def top_for(workspace: Workspace) -> str:
    """Git needs its whole work tree in view."""
    top = git.top_of(workspace.root)
    return top if top and not is_within(workspace.home, top) else workspace.root


class View:
    def __init__(self, workspace: Workspace, top: str, scratch: str) -> None:
        self._workspace, self._top, self._scratch = workspace, top, scratch
        self._showable: dict[str, bool] = {}
        self._links = bubblewrap.top_links()
        unlinked = (f"/{name}" for name in bubblewrap.TOP_LINKS if name not in self._links)
        self._system = [path for path in (*_SYSTEM, *unlinked) if os.path.isdir(path)]
        self._private_in_etc = list(_private("/etc", _LEVELS_OF_ETC))
        caches = (os.path.realpath(path) for path in writable.caches() if path.is_dir())
        self.caches = _outermost([path for path in caches if self._may_show(path)])
        self._usual_tools, self._shown = self._find_usual_tools(), list[str]()
        for folder in _TEMPORARY:
            os.makedirs(scratch + folder)

    def has(self, path: str) -> bool:
        """Says whether the last sandbox had this real path, leaving aside what is hidden in the folder."""
        return _is_in_any(path, [*self._shown, "/proc"]) or path in ("/", *_TEMPORARY)

    def look(self, cwd: str, script: str) -> list[str]:
        """Returns the toolchains that this script's sandbox must have."""
        given = [*self._system, *(f"/{name}" for name in self._links), *self.caches, self._top]
        found = filter(os.path.exists, (*self._usual_tools, *self._changing_tools(cwd, script)))
        tools = _outermost([path for path in found if not _is_in_any(path, given) and self._may_show(path)])
        self._shown = [*given, *tools]
        return sorted(tools)

    def arguments(self, overlays: dict[str, str], tools: list[str]) -> list[str]:
        """Returns bubblewrap's. `overlays` says where each real folder's is mounted."""
        mounts = {path: ["--ro-bind", path, path] for path in (*self._system, *tools)}
        mounts |= {path: ["--bind", self._scratch + path, path] for path in _TEMPORARY}
        mounts |= {path: ["--bind", source, path] for path, source in overlays.items()}
        # What leads to a folder in /tmp is read-only, so that a write beside it fails rather than vanishes.
        ways = {way for path in mounts if (way := _way_in_temporary(path)) and way not in mounts}
        closed = [
            path
            for path in self.closed()
            if _is_in_any(path, [*self._system, *tools, *overlays]) and not is_within(path, self._top)
        ]
        empty = ways | {path for path in closed if os.path.isdir(path)}
        mounts |= {path: ["--ro-bind", "/dev/null", path] for path in _outermost(closed)}
        mounts |= {path: ["--tmpfs", path] for path in empty if path in ways or path in mounts}
        return [
            *(str(bubblewrap.program()), "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc"),
            *("--unshare-cgroup-try", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
            *("--uid", str(os.getuid()), "--gid", str(os.getgid()), "--hostname", os.uname().nodename, "--unshare-uts"),
            *("--proc", "/proc", "--dev", "/dev"),
            *(word for name, target in self._links.items() for word in ("--symlink", target, f"/{name}")),
            *(word for path in sorted(mounts) for word in mounts[path]),
            *(word for path in ("/", "/proc", *empty.intersection(mounts)) for word in ("--remount-ro", path)),
            *("--chdir", "/"),
        ]

    def _may_show(self, path: str) -> bool:
        """A command can change no link outside the folder, so the answer lasts."""
        if path not in self._showable:
            real, beyond = os.path.realpath(path), (self._workspace.home, self._top, *_TEMPORARY, "/run/user")
            is_apart = not _is_in_any(real, [self._top, *self._workspace.protected])
            self._showable[path] = is_apart and not any(is_within(each, real) for each in beyond)
        return self._showable[path]

    def closed(self) -> Iterator[str]:
        tokens = (f"{self._workspace.home}/{name}" for name in credentials.IN_CACHES)
        return filter(os.path.exists, (*self._private_in_etc, *tokens, *self._workspace.protected))

    def _find_usual_tools(self) -> list[str]:
        home = self._workspace.home
        runtimes = (path for name in ("python3", "node") for path in _runtime_of(name))
        paths = {*credentials.toolchains(Path(home)), *map(str, credentials.paths_in(*_TOOLCHAIN_VARIABLES)), *runtimes}
        paths -= {f"{home}/.git"}  # the home's own repository would hold its hidden files
        return [path for path in sorted(paths) if not _is_in_any(path, self._system)]

    def _changing_tools(self, cwd: str, script: str) -> Iterator[str]:
        yield from credentials.plain_settings(Path(self._workspace.home))
        yield from self._workspace.skill_folders
        named = (self._workspace.absolute(it, cwd) for it in _BEFORE_BIN.findall(script)[:_MOST_ENVIRONMENTS])
        usual = (f"{self._workspace.root}/{name}" for name in (".venv", "venv"))
        environments = [path for it in (*named, *usual) for path in {posixpath.normpath(it), os.path.realpath(it)}]
        for environment in environments:
            yield from _runtime_of(f"{environment}/bin/python")
        if (records := git.records_of(self._top)) != f"{self._top}/.git" and "/.git/" in records:
            yield records[: records.index("/.git/") + len("/.git")]


def _runtime_of(name: str) -> Iterator[str]:
    """Yields the installation of each link on the way to the program."""
    program = shutil.which(name)
    while program:
        folder = posixpath.dirname(program)
        if posixpath.basename(folder) == "bin":
            yield from (f"{posixpath.dirname(folder)}/{name}" for name in _OF_A_RUNTIME)
        if not os.path.islink(program):
            return
        program = posixpath.normpath(posixpath.join(os.path.realpath(folder), os.readlink(program)))


def _private(folder: str, levels: int) -> Iterator[str]:
    """Yields what this user can read, and not everyone can."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            mode = entry.stat(follow_symlinks=False).st_mode
            if not mode & stat.S_IROTH and os.access(entry.path, os.R_OK):
                yield entry.path
            elif stat.S_ISDIR(mode) and levels > 1:
                yield from _private(entry.path, levels - 1)


def _way_in_temporary(path: str) -> str | None:
    above = next((folder for folder in _TEMPORARY if path.startswith(f"{folder}/")), None)
    return above and f"{above}/{path[len(above) + 1 :].partition('/')[0]}"


def _outermost(paths: list[str]) -> list[str]:
    insides = tuple(f"{path}/" for path in paths)
    return [path for path in dict.fromkeys(paths) if not path.startswith(insides)]


def _is_in_any(path: str, folders: list[str]) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in folders))
