"""What git says of the real folder. Where it fails, nothing counts as tracked or ignored, so more is asked."""

import os
import posixpath
import shutil
import subprocess
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gsv.protocol.fs import is_within


def top_of(folder: str) -> str | None:
    return next((str(each) for each in (Path(folder), *Path(folder).parents) if os.path.lexists(each / ".git")), None)


def records_of(top: str) -> str:
    """In a linked work tree or a submodule, `.git` is a file that names the folder."""
    with suppress(OSError):
        return os.path.realpath(Path(top, Path(top, ".git").read_text(errors="replace")[len("gitdir:") :].strip()))
    return f"{top}/.git"


class Git:
    """Names are relative to `top`, which may hold any number of repositories."""

    def __init__(self, top: str) -> None:
        self._top = top
        self._tracked: dict[str, tuple[object, list[str]]] = {}
        # A command may have put a `git` in the folder, and this one runs outside the sandbox.
        outside = (path for path in os.get_exec_path() if path.startswith("/") and not is_within(path, top))
        self._program = shutil.which("git", path=os.pathsep.join(outside))

    def tracked(self, names: Iterable[str]) -> set[str]:
        """Returns those that are tracked files, or folders with one."""
        found = set()
        for repository, inner in self._by_repository(names).items():
            files = self._files_of(repository)
            for name in inner:
                at, below = bisect_left(files, name), bisect_left(files, f"{name}/")
                if files[at : at + 1] == [name] or "".join(files[below : below + 1]).startswith(f"{name}/"):
                    found.add(posixpath.join(repository, name))
        return found

    def ignored(self, names: Iterable[str]) -> set[str]:
        """Returns those that a pattern names, tracked or not. A folder's name ends with a slash."""
        found = set()
        for repository, inner in self._by_repository(names).items():
            given = "".join(f"./{name}\0" for name in inner)  # since a first colon would be special
            listed = self._run(repository, ["check-ignore", "--no-index", "--stdin", "-z"], given)
            found |= {posixpath.join(repository, name[2:]) for name in listed}
        return found

    def is_only_refreshed(self, repository: str, index: str) -> bool:
        """Says whether another index differs from the repository's only in the file times that it has noted."""
        command = ["ls-files", "--stage", "-v", "-z"]
        entries = self._run(repository, command, GIT_INDEX_FILE=index)
        return bool(entries) and entries == self._run(repository, command)

    def settings(self, pattern: str) -> Iterator[tuple[str, str, str]]:
        """Yields the file, the key and the path of each matching setting of the top repository."""
        fields = self._run("", ["config", "-z", "--show-origin", "--type=path", "--get-regexp", pattern])
        for origin, setting in zip(fields[::2], fields[1::2], strict=True):
            key, _, path = setting.partition("\n")
            yield posixpath.join(self._top, origin.removeprefix("file:")), key, path

    def _by_repository(self, names: Iterable[str]) -> dict[str, list[str]]:
        known: dict[str, str | None] = {}

        def repository_of(folder: str) -> str | None:
            if folder not in known:
                is_one = os.path.lexists(posixpath.join(self._top, folder, ".git"))
                known[folder] = folder if is_one else repository_of(posixpath.dirname(folder)) if folder else None
            return known[folder]

        groups = defaultdict(list)
        for name in names:
            if (repository := repository_of(posixpath.dirname(name.rstrip("/")))) is not None:
                groups[repository].append(name[len(repository) :].lstrip("/"))
        return groups

    def _files_of(self, repository: str) -> list[str]:
        try:
            index = Path(records_of(posixpath.join(self._top, repository)), "index").stat()
        except OSError:
            return []
        stamp = index.st_ino, index.st_mtime_ns
        if self._tracked.get(repository, (None,))[0] != stamp:
            self._tracked[repository] = stamp, sorted(self._run(repository, ["ls-files", "-z"]))
        return self._tracked[repository][1]

    def _run(self, repository: str, arguments: list[str], given: str = "", **variables: str) -> list[str]:
        if self._program is None:
            return []
        folder = posixpath.join(self._top, repository)
        done = subprocess.run(
            [self._program, "-c", "core.fsmonitor=false", "-C", folder, *arguments],
            input=os.fsencode(given),
            capture_output=True,
            env=os.environ | variables,
            check=False,
        )
        return [] if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]
