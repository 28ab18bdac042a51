"""An action is one thing that a policy judges: a syscall, or one real effect of a syscall."""

import hashlib
import posixpath
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from gsv.protocol.fs import NATIVE_TARGET, is_within
from gsv.protocol.oversight import GrantScope

_PLACE_TAGS = ("remote", "attached", "git-config", "hidden-path", "likely-secret", "outside-cwd", "outside-home")
_TRUST_TAGS = ("composed", "marked", "person-made", "sandboxed")
TAGS = frozenset({*_PLACE_TAGS, *_TRUST_TAGS, "destructive", "mutating", "network", "privileged", "unclassified"})

Versions = tuple[bytes | None, bytes | None]  # a file before and after; None where there is no file


class Action(Struct):
    syscall: str
    args: dict[str, Any]  # a `path` in here is absolute, with links resolved
    subject: str  # what it concerns, for people
    tags: frozenset[str] = frozenset()
    effect: str = ""  # whatever else an approval must be specific to
    script: str | None = None  # the shell script that caused it
    must_ask: str | None = None  # why it needs a person, whatever the policy allows
    reason: str = ""  # if a policy asks, this tells why better than its rule does
    scope: GrantScope | None = None  # a grant that would cover it, where the usual one does not fit
    wider_scopes: tuple[GrantScope, ...] = ()  # others that cover it too, but are never given by remembering
    remembered: bool = True  # whether an answer about it can become a grant
    versions: Callable[[], Versions] | None = None
    home: str = ""  # what `~` means on its device
    wording: str = ""  # completes "May the agent ...?", where the usual words for its syscall do not fit
    detail: str = ""  # what a person must see to judge it, in place of its arguments
    source: str = ""  # names the outside content that its result brings into the run

    @property
    def target(self) -> str:
        target = self.args.get("target")  # a schedule has one too, which is no place
        return target if target and isinstance(target, str) else NATIVE_TARGET

    @property
    def path(self) -> str | None:
        path = self.args.get("path")
        return path if isinstance(path, str) and self.syscall.startswith("fs.") else None

    def fingerprint(self) -> str:
        return hashlib.sha256(msgspec.json.encode([self.syscall, self.args, self.effect], order="sorted")).hexdigest()


def absolute(path: str, cwd: str, home: str) -> str:
    """Expands `~` and a relative path. `..` stays, since its meaning depends on links."""
    return home + path[1:] if is_within(path, "~") else posixpath.join(cwd, path)


def path_tags(path: str, cwd: str, home: str) -> frozenset[str]:
    holds = {
        "hidden-path": "/." in path,
        "outside-cwd": not is_within(path, cwd),
        "outside-home": not is_within(path, home),
    }
    return frozenset(tag for tag, true in holds.items() if true)
