"""The files that can make git run a program: its hooks and settings, wherever a repository keeps them."""

import os
import posixpath
import re
from contextlib import suppress
from pathlib import Path

from gsv.device import git
from gsv.protocol.driver import GIT_RECORD
from gsv.protocol.fs import is_within

_BY_NAME = re.compile(
    r"/\.(git|githooks|husky)(/|$)|/\.(gitconfig|gitmodules|pre-commit-config\.yaml)$|/\.?lefthook(-local)?\.\w+$",
    re.IGNORECASE,
)
_POINTERS = r"^(core\.hookspath|include(if\..*)?\.path)$"


class Steering:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._times: dict[str, int | None] = {}  # of each path that steers, when they were last looked for

    def includes(self, path: str) -> bool:
        if _BY_NAME.search(path):
            return not GIT_RECORD.fullmatch(path)
        if not self._times or any(_time_of(each) != time for each, time in self._times.items()):
            self._times = {each: _time_of(each) for each in self._find()}
        return any(is_within(path, each) for each in self._times)

    def _find(self) -> set[str]:
        """Settings may include other files and name a folder of hooks, and a hook may be a link to a script."""
        top = git.top_of(self._folder) or self._folder
        records = git.records_of(top).partition("/worktrees/")[0]
        files, folders = [f"{records}/config"], [f"{records}/hooks"]
        for origin, key, path in git.Git(top).settings(_POINTERS):
            if key != "core.hookspath":
                files.append(posixpath.join(posixpath.dirname(origin), path))
            elif path:
                folders.append(posixpath.join(top, path))
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as hooks:
                files += [hook.path for hook in hooks if hook.is_symlink()]
        return set(map(os.path.realpath, (*files, *folders)))


def _time_of(path: str) -> int | None:
    with suppress(OSError):
        return Path(path).stat().st_ctime_ns
    return None
