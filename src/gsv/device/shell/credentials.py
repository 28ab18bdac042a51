"""What is kept from a command that no person was just asked about.

Programs keep their logins in the home's hidden files, under too many names to list. So all of those are closed, but
for what builds need.
"""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from gsv.device import secrecy
from gsv.device.workspace import Workspace
from gsv.protocol.fs import is_within

_TOOLCHAINS = """
    .asdf .bun .cabal .cargo/bin .cargo/env .conda .deno .dotnet .elan .gem/ruby .ghcup .git .gitattributes .gitignore
    .gitignore_global .config/git/attributes .config/git/ignore .gradle/caches .gradle/jdks .gradle/wrapper .jenv .julia
    .local/bin .local/include .local/lib .local/pipx .local/share/fnm .local/share/fonts .local/share/gem
    .local/share/mise .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools
    .local/share/virtualenvs .m2/wrapper .nix-profile .nodenv .nuget/packages .nvm .opam .pixi .pyenv .rbenv .rustup
    .rvm .rye .sdkman .stack .venv .virtualenvs .volta
""".split()  # noqa: SIM905
# Tools fail if they cannot read these, so each is open unless it holds a secret.
_SETTINGS = """
    .bazelrc .cargo/config .cargo/config.toml .condarc .config/git/config .config/go/env .config/pip/pip.conf
    .config/ruff/ruff.toml .config/uv/uv.toml .gemrc .gitconfig .npmrc .pip/pip.conf .tool-versions .yarnrc .yarnrc.yml
""".split()  # noqa: SIM905
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "pyvenv.cfg")
IN_CACHES = (".cache/huggingface/token", ".cache/huggingface/stored_tokens")
_OF_THE_SYSTEM = ("etc/shadow*", "etc/gshadow*", "etc/ssh/*_key", "etc/ssl/private", "run/secrets", "run/credentials")
_KEY_AGENTS = ("bus", "gcr/ssh", "gnupg/S.*", "keyring/*", "ssh-agent.socket", "openssh_agent")
_LEVELS_SEARCHED, _ENTRIES_SEARCHED = 3, 5000

_REFUSED = re.compile(r"permission denied|EACCES|host key verification|could not read username", re.IGNORECASE)
_NOT_LOGGED_IN = re.compile(
    r"authenticat|authoriz|credential|api.?key|access.?(key|denied)|\btoken\b|password|secret key|\b40[13]\b"
    r"|\b(log|sign)(ged|ned|ed)?.?in\b|read-only file system|resource busy",
    re.IGNORECASE,
)
_HOW_TO_ASK = (
    "Nobody was asked about this command, so it ran without the user's credentials: keys, logins, secret variables and"
    " most hidden files in the home. If it needs them, run it with Shell and `credentials: true`, which asks the user."
)


class Withheld:
    def __init__(self, workspace: Workspace, writable: list[str] | None) -> None:
        """`writable` is None where commands are not confined, so that no file can be closed."""
        self.variables = {name for name, value in os.environ.items() if secrecy.is_secret_variable(name, value)}
        self.paths = [] if writable is None else self._paths(workspace, writable)

    def _paths(self, workspace: Workspace, writable: list[str]) -> list[str]:
        home = Path(workspace.home)
        needed = [workspace.root, *writable, *map(os.path.realpath, toolchains(home) + plain_settings(home))]
        # Being in a home that is open as a whole, as a workspace is, does not open a hidden file.
        opened = [path for path in needed if not is_within(workspace.home, path)]
        private = [*home.glob(".*"), home / "snap", *paths_in("XDG_CONFIG_HOME", "XDG_DATA_HOME", "GNUPGHOME")]
        single = [
            *(home / name for name in IN_CACHES),
            *home.glob(".gnupg/S.*"),
            *(path for pattern in _OF_THE_SYSTEM for path in Path("/").glob(pattern)),
            *(path for path in paths_in(*self.variables) if not os.path.isdir(path)),  # noqa: PTH112 - never raises
            *(path for folder in paths_in("XDG_RUNTIME_DIR") for name in _KEY_AGENTS for path in folder.glob(name)),
            *_named_as_secrets(workspace),
        ]
        found = [closed for path in private for closed in _closed(path, opened, needed)]
        found += [real for path in single if not _leads_to(real := os.path.realpath(path), needed)]
        return [path for path in dict.fromkeys(found) if os.path.lexists(path) and not is_within(path, "/dev")]

    def note_on_variables(self, script: str, output: str, has_failed: bool) -> str | None:
        return (
            _HOW_TO_ASK if any(name in script or (has_failed and name in output) for name in self.variables) else None
        )

    def note_on(self, script: str, output: str, has_failed: bool) -> str | None:
        """A program does not say what it lacked in any one way, so this goes by its words."""
        names = [*self.variables, *(f"/{Path(path).name}" for path in self.paths)]
        is_named = any(name in script or (has_failed and name in output) for name in names)
        return (
            _HOW_TO_ASK
            if is_named or _REFUSED.search(output) or (has_failed and _NOT_LOGGED_IN.search(output))
            else None
        )


def paths_in(*variables: str) -> list[Path]:
    values = (value for name in variables for value in os.environ.get(name, "").split(os.pathsep))
    return [Path(value) for value in values if value.startswith("/")]


def toolchains(home: Path) -> list[str]:
    programs = paths_in("PATH")
    folders = [*programs, *(folder.parent / name for folder in programs for name in _BESIDE_PROGRAMS)]
    return [*map(str, folders), *(f"{home}/{name}" for name in _TOOLCHAINS)]


def plain_settings(home: Path) -> list[str]:
    settings = filter(os.path.exists, (f"{home}/{name}" for name in _SETTINGS))
    return [path for path in settings if not secrecy.mentions_secret(os.path.realpath(path))]


def _leads_to(folder: str, paths: list[str]) -> bool:
    return any(is_within(path, folder) for path in paths)


def _closed(path: Path, opened: list[str], needed: list[str]) -> Iterator[str]:
    """Closes all of `path` but what is needed. A link is closed where it leads, as into a folder of dotfiles."""
    real = os.path.realpath(path)
    if real in needed or any(is_within(str(path), folder) for folder in opened):
        return
    if not _leads_to(real, needed):
        yield real
    elif not is_within(str(path.parent), real):  # a link back up would never end
        for entry in _entries(real):
            yield from _closed(Path(entry.path), opened, needed)


def _named_as_secrets(workspace: Workspace) -> Iterator[Path]:
    """Looks only near the top of the home, as for another project's `.env`. A whole home would take too long."""
    folders, seen = deque([(workspace.home, 1)]), 0
    while folders and seen < _ENTRIES_SEARCHED:
        folder, level = folders.popleft()
        for entry in [] if is_within(folder, workspace.root) else _entries(folder):
            seen += 1
            if entry.name.startswith(".") and level == 1:
                continue
            if not entry.is_dir(follow_symlinks=False) or entry.name == "secrets":
                if not entry.is_symlink() and secrecy.has_secret_name(entry.name):
                    yield Path(entry.path)
            elif level < _LEVELS_SEARCHED and not entry.name.startswith("."):
                folders.append((entry.path, level + 1))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:  # what the device cannot list, neither can its commands
        return []
