"""The commands that we add to bashkit's or put in their place."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import takewhile

from bashkit import Bash, BuiltinContext, BuiltinResult, CommandContext

from gsv.runtime.shell.interpreter import allowed
from gsv.runtime.shell.interpreter.builtins import (
    archives,
    changes,
    compression,
    copying,
    dates,
    identity,
    listing,
    modes,
    native,
    sequences,
    streams,
    text_tools,
    translating,
)
from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation, Shell
from gsv.runtime.shell.interpreter.refusals import Refused

_Builtin = Callable[[Invocation], Awaitable[None] | None]

_BROKEN_PIPE = 141


def _removed(call: Invocation) -> None:
    raise Refused(f"`{call.name}`", allowed.INSTEAD.get(call.name, "a command that `ls /bin` lists"))


def _check_find(call: Invocation) -> None:
    allowed.check("find", call.arguments)
    for start in takewhile(lambda word: not word.startswith(("-", "(", "!")), call.arguments):
        if start.endswith(("/", "/.")) and call.is_link(start):
            raise Refused(f"`find {start}`, which is a link", "`find -L`")


_BUILTINS: dict[str, _Builtin] = {
    "chgrp": changes.chown,
    "chmod": modes.chmod,
    "chown": changes.chown,
    "cp": copying.cp,
    "date": dates.date,
    "groups": identity.groups,
    "iconv": text_tools.iconv,
    "id": identity.id_,
    "ln": changes.ln,
    "ls": listing.ls,
    "mkdir": modes.mkdir,
    "mktemp": modes.mktemp,
    "mv": copying.mv,
    "rm": changes.rm,
    "seq": sequences.seq,
    "sleep": dates.sleep,
    "stat": listing.stat_,
    "tar": archives.tar,
    "touch": changes.touch,
    "umask": modes.umask,
    **dict.fromkeys([*allowed.TEXT_TOOLS, *allowed.SYNONYMS], text_tools.run),
}
_BYTE_COMMANDS = {
    "tee": streams.tee,
    "tr": translating.tr,
    "yes": streams.yes,
    **dict.fromkeys(compression.IMPLIED, compression.run),
}
NAMES = frozenset({*_BUILTINS, *_BYTE_COMMANDS, *native.NAMES, *allowed.BYTE_TOOLS, *allowed.OTHERS})
_REMOVED = frozenset(Bash().ls("/bin")).union(allowed.INSTEAD).difference(NAMES)
_ALL = {**_BUILTINS, **dict.fromkeys(_REMOVED, _removed), "gsv-check-find": _check_find}
# What goes before a script that holds the word
_PRELUDES = {
    "find": 'find() { gsv-check-find "$@" </dev/null; command find "$@"; }; ',
    "umask": f'umask() {{ {modes.SUBSHELL}=$BASH_SUBSHELL command umask "$@"; }}; ',
    "IFS=": r"IFS=$' \t\n'; ",  # or each `IFS= read` counts as one more variable, of the 10,000 allowed
}


def prelude(text: str) -> str:
    return "".join(lines for word, lines in _PRELUDES.items() if word in text)


def install(bash: Bash, shell: Shell, python: native.RunPython, *, stock: str | None) -> None:
    """The command that `stock` names is left as bashkit has it."""
    for name, builtin in _ALL.items():
        if name != stock:
            bash.add_builtin(name, partial(_invoke, builtin, shell))  # type: ignore[attr-defined]
    for name, command in _BYTE_COMMANDS.items():
        bash.add_command(name, partial(_stream, command, shell))
    native.install(bash, shell, python)


async def _stream(command: Callable[[CommandContext], Awaitable[int]], shell: Shell, context: CommandContext) -> int:
    try:
        return await command(context)
    except Refused as refusal:
        shell.refuse(refusal)
        return 1
    except BrokenPipeError:
        return _BROKEN_PIPE


async def _invoke(builtin: _Builtin, shell: Shell, context: BuiltinContext) -> BuiltinResult:
    call = Invocation(shell, context)
    try:
        if (pending := builtin(call)) is not None:
            await pending
    except Refused as refusal:
        shell.refuse(refusal)
        call.status = 1
    except Failure as failure:
        call.complain(str(failure))
    except OSError as error:
        call.complain(str(error.strerror))
    return BuiltinResult("".join(call.stdout), "".join(call.stderr), call.status)
