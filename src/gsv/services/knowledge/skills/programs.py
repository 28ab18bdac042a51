"""The programs that a skill needs, and which of them the shell lacks."""

import posixpath
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from gsv.base.commands import native
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.runtime.shell import engines
from gsv.runtime.shell.real.messages import HOST_PATH
from gsv.services.knowledge.markdown import Head

FIRST_LINE_BYTES = 200
_BY_SUFFIX = {".py": "python", ".sh": "bash", ".mjs": "node", ".cjs": "node", ".rb": "ruby", ".pl": "perl"}
_SHEBANG = re.compile(rb"#! *(?:\S*/env +(?:-\S+ +|\w+=\S* +)*)?(\S+)")
_PROGRAM = re.compile(r"[\w+][\w.+-]{0,63}")
_ALWAYS_THERE = frozenset({"bash", "sh", "python", "python3", *native.NAMES})
_MOST_NEEDS = 50


class Shell(NamedTuple):
    """What one account's scripts can run."""

    path: str | None  # None for the emulated shell

    @classmethod
    def of(cls, kernel: Kernel, tx: Tx, uid: int) -> "Shell":
        is_real = engines.chosen(Settings(tx)) == "real"
        return cls(f"{HOST_PATH}:{Path(kernel.home.installed, str(uid), 'bin')}" if is_real else None)

    def lacks(self, needs: Iterable[list[str]]) -> list[str]:
        return [" or ".join(choices) for choices in needs if not any(map(self._has, choices))]

    def _has(self, program: str) -> bool:
        if program in _ALWAYS_THERE or self.path is None:
            return program in _ALWAYS_THERE
        # What npm installs is a link that resolves only in the sandbox.
        installed = Path(self.path.rpartition(":")[2], program)
        return program in ("pip", "pip3") or installed.is_symlink() or bool(shutil.which(program, path=self.path))


def interpreter(path: str, start: bytes) -> str | None:
    """Returns what runs the file, if it is a script."""
    if found := _SHEBANG.match(start[:FIRST_LINE_BYTES]):
        return posixpath.basename(found[1].decode(errors="replace"))
    suffix = posixpath.splitext(path)[1]
    return "node" if suffix == ".js" and path.startswith("scripts/") else _BY_SUFFIX.get(suffix)


def needs(head: Head, starts: Mapping[str, bytes]) -> list[list[str]]:
    """Each need is met by any of its programs. `starts` has the first bytes of the skill's files."""
    metadata = head.structure("metadata")
    scopes = [metadata, *metadata.values()] if isinstance(metadata, dict) else []  # some agents nest under their name
    declared = [head.structure("requires"), head.structure("prerequisites")]
    declared += [scope.get("requires") for scope in scopes[:_MOST_NEEDS] if isinstance(scope, dict)]
    found = [_programs([interpreter(path, start)]) for path, start in starts.items()]
    for each in declared:
        if isinstance(each, dict):
            found += [[name] for key in ("bins", "commands") for name in _programs(each.get(key))]
            found.append(_programs(each.get("anyBins")))
    return [list(each) for each in sorted({tuple(each) for each in found if each})][:_MOST_NEEDS]


def _programs(value: object) -> list[str]:
    names = value.replace(",", " ").split() if isinstance(value, str) else value if isinstance(value, list) else []
    return [name for name in names[:_MOST_NEEDS] if isinstance(name, str) and _PROGRAM.fullmatch(name)]
