"""Says what actions would do, in words that someone who knows nothing of gsv can judge."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import groupby

from gsv.kernel.approval.actions import Action
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.phrases import FILE_VERBS, WorkingFolder, plain_path, quoted
from gsv.protocol.shell import Exec

_MOST_PHRASES = 3
_VERBS = {
    "proc.spawn": "start a helper",
    "proc.send": "send a message",
    "proc.abort": "stop a run",
    "proc.give": "give you files",
    "inbox.notify": "send you a notice",
}


def summary(actions: Sequence[Action], here: WorkingFolder | None = None) -> str:
    """Completes "May the agent ...?"."""
    effects = [action for action in actions if not _is_native_script(action)] or actions
    phrases = list(dict.fromkeys(_phrases(effects, here)))
    if len(phrases) > _MOST_PHRASES:
        phrases = [*phrases[: _MOST_PHRASES - 1], f"do {len(phrases) - _MOST_PHRASES + 1} more things"]
    return " and ".join(filter(None, (", ".join(phrases[:-1]), phrases[-1])))


def detail(action: Action, here: WorkingFolder | None = None) -> str:
    """Neither a file's name nor an argument can pose as a line of ours."""
    if action.detail:
        return action.detail
    if action.path:
        name = action.path if action.target == NATIVE_TARGET else action.subject
        if here and action.target == here.device_id:
            name = here.path(name)
        return f"{FILE_VERBS.get(action.syscall, action.syscall)} {plain_path(name)}"
    return "\n".join([action.syscall, *outline(action.args, "  ")])


def outline(value: object, indent: str = "") -> Iterator[str]:
    """Yields nested data as indented lines."""
    if isinstance(value, list):
        value = dict(enumerate(value, 1))
    if not isinstance(value, dict):
        yield from (f"{indent}{line}" for line in str(value).splitlines())
        return
    for name, inner in value.items():
        label = f"{indent}{name if str(name).isprintable() else ascii(name)}:"
        lines = [] if inner is None else list(outline(inner, f"{indent}  "))
        if len(lines) == 1 and not isinstance(inner, dict | list):
            yield f"{label} {lines[0].lstrip()}"
        elif lines:
            yield from (label, *lines)


def _is_native_script(action: Action) -> bool:
    return action.syscall == Exec.syscall and action.target == NATIVE_TARGET


def _kind(action: Action) -> tuple[str, str, str]:
    return action.wording, FILE_VERBS.get(action.syscall, action.syscall), action.target


def _phrases(actions: Sequence[Action], here: WorkingFolder | None) -> Iterator[str]:
    for (wording, verb, target), group in groupby(sorted(actions, key=_kind), _kind):
        alike = list(group)
        local = here if here and target == here.device_id else None
        first, place = alike[0], "" if local or target == NATIVE_TARGET else f" on {target}"
        if wording:
            yield wording
        elif paths := list(dict.fromkeys(action.path for action in alike if action.path)):
            yield f"{verb} {_files(paths, local)}{place}"
        elif first.syscall == Exec.syscall:
            typing = "sessionId" in first.args
            yield (
                f"type into a running command{place}" if typing else f"{_command(first)}{place} with your logins there"
            )
        else:
            yield _VERBS.get(first.syscall, f"use {first.syscall}")


def _files(paths: list[str], here: WorkingFolder | None) -> str:
    path = paths[0] if len(paths) == 1 else posixpath.commonpath(list(map(posixpath.dirname, paths)))
    name = quoted(here.path(path) if here and path != here.folder else path, keep_end=True)
    return name if len(paths) == 1 else f"{len(paths)} items in {name}"


def _command(action: Action) -> str:
    """A command that is cut short could mislead, so a long one is only shown in full."""
    script = action.script or action.subject
    return f"run {quoted(script)}" if len(script) <= 60 and script.isprintable() else "run the command below"
