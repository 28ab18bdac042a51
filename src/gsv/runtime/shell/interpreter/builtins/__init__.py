"""The commands that we add to bashkit's or put in their place."""

from collections.abc import Awaitable, Callable
from functools import partial

from bashkit import Bash, BuiltinContext, BuiltinResult

from gsv.runtime.shell.interpreter.builtins import (
    changes,
    copying,
    dates,
    identity,
    listing,
    modes,
    native,
    sequences,
    streams,
)
from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation, Shell

_Builtin = Callable[[Invocation], Awaitable[None] | None]

UNAVAILABLE = frozenset({"curl", "http", "wget"}).difference(native.NAMES)


def _unavailable(call: Invocation) -> None:
    call.complain("it is not in the native shell. Use curl or fetch.", 127)


_BUILTINS: dict[str, _Builtin] = {
    "chgrp": changes.chown,
    "chmod": modes.chmod,
    "chown": changes.chown,
    "cp": copying.cp,
    "date": dates.date,
    "groups": identity.groups,
    "id": identity.id_,
    "ln": changes.ln,
    "ls": listing.ls,
    "mkdir": modes.mkdir,
    "rm": changes.rm,
    "seq": sequences.seq,
    "sleep": dates.sleep,
    "stat": listing.stat_,
    "touch": changes.touch,
    "umask": modes.umask,
    **dict.fromkeys(UNAVAILABLE, _unavailable),
}
# Only for commands that stand in a pipeline of their own: `native.install` says why.
_BYTE_COMMANDS = {"tee": streams.tee, "yes": streams.yes}
NAMES = (*_BUILTINS, *_BYTE_COMMANDS, *native.NAMES)


def install(bash: Bash, shell: Shell, python: native.RunPython) -> None:
    for name, builtin in _BUILTINS.items():
        bash.add_builtin(name, partial(_invoke, builtin, shell))  # type: ignore[attr-defined]
    for name, command in _BYTE_COMMANDS.items():
        bash.add_command(name, command)
    native.install(bash, shell, python)


async def _invoke(builtin: _Builtin, shell: Shell, context: BuiltinContext) -> BuiltinResult:
    call = Invocation(shell, context.name, context.argv, context.cwd, context.env)
    try:
        if (pending := builtin(call)) is not None:
            await pending
    except Failure as failure:
        call.complain(str(failure))
    except OSError as error:
        call.complain(str(error.strerror))
    return BuiltinResult("".join(call.stdout), "".join(call.stderr), call.status)
