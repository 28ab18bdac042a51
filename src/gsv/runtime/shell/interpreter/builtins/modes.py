"""mkdir, chmod, mktemp and umask. bashkit's ignore `mkdir -m` and the mask, and take `chmod -R` for a mode."""

import posixpath
import re

from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation
from gsv.runtime.shell.interpreter.builtins.stock import run_stock
from gsv.runtime.shell.interpreter.refusals import Refused

SUBSHELL = "GSV_SUBSHELL"  # the variable in which umask is told how deep it is

_OCTAL = re.compile(r"0*[0-7]{1,3}")
_MODE = re.compile(r"[0-7]{1,4}|[ugoa]*[-+=][rwxXst]*(,[ugoa]*[-+=][rwxXst]*)*")
_RECURSIVE = ("-R", "--recursive")


def _octal(word: str) -> int:
    if not _OCTAL.fullmatch(word):
        raise Refused(f"the mode '{word}' here", "octal digits")
    return int(word, 8)


def mkdir(call: Invocation) -> None:
    options, operands = call.parse("pvm:", {"parents": "p", "verbose": "v", "mode=": "m"}, min_operands=1)
    if options.keys() >= {"p", "v"}:
        raise Refused("`mkdir -pv`", "`mkdir -p`")
    mode = _octal(options["m"]) if "m" in options else None
    for operand in operands:
        with call.attempt(f"cannot create directory '{operand}'"):
            path = call.path(operand)
            if "p" in options and call.kind(path) == "dir":
                continue
            call.files.change("mkdir", path, "p" in options)
            if mode is not None:
                call.files.change("chmod", path, mode)
            if "v" in options:
                call.print(f"mkdir: created directory '{operand}'")


async def chmod(call: Invocation) -> None:
    words = [word for word in call.arguments if word not in (*_RECURSIVE, "--")]
    if len(words) < 2:
        raise Failure("missing operand")
    mode, *operands = words
    if not _MODE.fullmatch(mode):
        raise Refused(f"`chmod {mode}`", "-R and a mode such as 640 or u+x")
    if any(word in _RECURSIVE for word in call.arguments):
        for operand in operands:  # which grows by the entries of each folder
            if call.kind(path := call.path(operand)) == "dir":
                entries = call.files.listdir(path)
                operands += [posixpath.join(operand, name) for name, stat in entries if stat.kind != "link"]
    call.relay(await run_stock(call, "chmod", [mode, *operands]))


async def mktemp(call: Invocation) -> None:
    options, _ = call.parse("dp:t", {"directory": "d"})
    call.relay(result := await run_stock(call, "mktemp", call.arguments))
    if not result.exit_code:
        call.files.change("chmod", call.path(result.stdout.removesuffix("\n")), 0o700 if "d" in options else 0o600)


def umask(call: Invocation) -> None:
    """A builtin cannot tell when a subshell ends, so only the script itself may set the mask, and never loosen it."""
    _, operands = call.parse("", {})
    if operands and call.env.get(SUBSHELL) != "0":
        raise Refused("`umask` in a subshell or another script", "chmod")
    wanted = _octal(operands[0]) if operands else 0
    if wanted & 0o700:
        raise Refused("a `umask` that takes rights from the owner", "chmod")
    in_force = call.files.umask(wanted)
    if not operands:
        call.print(f"{in_force:04o}")
    elif in_force != wanted:
        raise Refused(f"a `umask` that is looser than the {in_force:04o} in force", "chmod")
