"""cp, which may name a device's file as DEVICE:PATH, and mv. bashkit's ignore the options that they do not know."""

import errno
import posixpath

from gsv.base.commands import device_copy, native
from gsv.base.commands.native_invocation import NativeInvocation
from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation
from gsv.runtime.shell.interpreter.builtins.stock import run_stock
from gsv.runtime.shell.interpreter.kernel_client import os_error
from gsv.runtime.shell.interpreter.refusals import Refused

_WORDS = {"force": "f", "no-clobber": "n", "verbose": "v"}


async def cp(call: Invocation) -> None:
    if not any(map(device_copy.ON_TARGET.fullmatch, call.arguments)):
        return await _copy_natively(call, call.arguments)
    invocation = NativeInvocation(native.COMMANDS, call.shell.syscall, b"", call.cwd, None)
    if isinstance(outcome := device_copy.copy(invocation, call.arguments), list):
        return await _copy_natively(call, outcome)
    call.stderr.append(invocation.stderr.decode())
    call.status = outcome
    return None


async def _copy_natively(call: Invocation, words: list[str]) -> None:
    call.arguments = words
    options, operands = call.parse("rRafnpv", {"recursive": "r", **_WORDS}, min_operands=2)
    recursive, keeps_times = options.keys() & {"r", "R", "a"}, options.keys() & {"a", "p"}
    for source, goal in _pairs(call, operands):
        is_tree = call.kind(source) == "dir" or (recursive and call.is_link(source))
        if not is_tree:
            with call.attempt(f"cannot copy '{source}' to '{goal}'"):
                if _may_replace(call, source, goal, options):
                    call.files.copy(call.path(source), call.path(goal))
                    if keeps_times:
                        _copy_times(call, call.path(source), call.path(goal))
                    if "v" in options:
                        call.print(f"'{source}' -> '{goal}'")
        elif not recursive:
            call.complain(f"-r not specified; omitting directory '{source}'")
        elif "n" in options or "v" in options:
            raise Refused("`cp -r` with -n or -v", "a loop over the files")
        elif call.is_link(source) and (source.endswith(("/", "/.")) or call.kind(source) != "dir"):
            raise Refused(f"`cp -r` of the link {source}", "the real path, or `ln -s`")
        else:
            status = call.status
            call.relay(await run_stock(call, "cp", ["-r", source, operands[-1]]))
            if keeps_times and not call.status and not call.is_link(source):
                _copy_times(call, call.path(source), call.path(goal))
            call.status = call.status or status


def _copy_times(call: Invocation, source: str, goal: str) -> None:
    stat = call.files.stat(source)
    for name, entry in call.files.listdir(source) if stat.kind == "dir" else ():
        if entry.kind != "link":
            _copy_times(call, f"{source}/{name}", f"{goal}/{name}")
    call.files.change("touch", goal, stat.modified_at)


def mv(call: Invocation) -> None:
    options, operands = call.parse("fnv", _WORDS, min_operands=2)
    for source, goal in _pairs(call, operands):
        with call.attempt(f"cannot move '{source}' to '{goal}'"):
            if source.endswith("/") and call.files.lstat(call.path(source)).kind != "dir":
                raise os_error(errno.ENOTDIR)
            if _may_replace(call, source, goal, options):
                call.files.change("rename", call.path(source), call.path(goal))
                if "v" in options:
                    call.print(f"renamed '{source}' -> '{goal}'")


def _pairs(call: Invocation, operands: list[str]) -> list[tuple[str, str]]:
    *sources, goal = operands
    if call.kind(goal) == "dir":
        pairs = [(source, posixpath.join(goal, posixpath.basename(source.rstrip("/")))) for source in sources]
        if len({name for _, name in pairs}) < len(pairs):
            raise Refused(f"`{call.name}` of two files with one name into one folder", "a name for each")
        return pairs
    if len(sources) > 1 or (goal.endswith("/") and call.kind(sources[0]) != "dir"):
        raise Failure(f"target '{goal}' is not a directory")
    return [(sources[0], goal)]


def _may_replace(call: Invocation, source: str, goal: str, options: dict[str, str]) -> bool:
    if "n" in options and call.files.exists(call.path(goal)):
        return False
    if call.path(source) == call.path(goal):
        call.complain(f"'{source}' and '{goal}' are the same file")
        return False
    return True
