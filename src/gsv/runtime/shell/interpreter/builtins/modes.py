"""mkdir, chmod and umask. bashkit's ignore `mkdir -m` and the mask, and take `chmod -R` for a mode."""

import posixpath
import re

from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation
from gsv.runtime.shell.interpreter.builtins.stock import run_stock

_OCTAL = re.compile(r"0*[0-7]{1,3}")
_MODE = re.compile(r"[0-7]{1,4}|[ugoa]*[-+=][rwxXst]*(,[ugoa]*[-+=][rwxXst]*)*")
_RECURSIVE = ("-R", "--recursive")


def _octal(word: str) -> int:
    if not _OCTAL.fullmatch(word):
        raise Failure(f"invalid mode '{word}'. Give it in octal digits.")
    return int(word, 8)


def mkdir(call: Invocation) -> None:
    options, operands = call.parse("pvm:", {"parents": "p", "verbose": "v", "mode=": "m"}, min_operands=1)
    mode = _octal(options["m"]) if "m" in options else None
    for operand in operands:
        with call.attempt(f"cannot create directory '{operand}'"):
            path = call.path(operand)
            if "p" in options and _is_directory(call, path):
                continue
            call.files.change("mkdir", path, "p" in options)
            if mode is not None:
                call.files.change("chmod", path, mode)
            if "v" in options:
                call.print(f"mkdir: created directory '{operand}'")


def _is_directory(call: Invocation, path: str) -> bool:
    try:
        return call.files.stat(path).kind == "dir"
    except OSError:  # making it says what is wrong
        return False


async def chmod(call: Invocation) -> None:
    words = [word for word in call.arguments if word not in (*_RECURSIVE, "--")]
    if len(words) < 2:
        raise Failure("missing operand")
    mode, *operands = words
    if not _MODE.fullmatch(mode):
        raise Failure(f"invalid mode or option '{mode}' (options: -R)")
    if any(word in _RECURSIVE for word in call.arguments):
        for operand in operands:  # which grows by the entries of each folder
            if _is_directory(call, path := call.path(operand)):
                entries = call.files.listdir(path)
                operands += [posixpath.join(operand, name) for name, stat in entries if stat.kind != "link"]
    call.relay(await run_stock(call, "chmod", [mode, *operands]))


def umask(call: Invocation) -> None:
    """A builtin cannot tell when a subshell ends, so the mask lasts for the script, and is never loosened."""
    _, operands = call.parse("", {})
    wanted = _octal(operands[0]) if operands else 0
    if wanted & 0o700:
        raise Failure("a mask cannot take rights from the owner here. Use chmod.")
    in_force = call.files.umask(wanted)
    if not operands:
        call.print(f"{in_force:04o}")
    elif in_force != wanted:
        raise Failure(f"the mask is {in_force:04o} until the script ends, and cannot be loosened. Use chmod.")
