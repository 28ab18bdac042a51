"""The shared commands, as the native shell runs them. They reach only `call` and the bytes given."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from gsv.base.commands.catalog import JSON, SHARED
from gsv.base.commands.declare import EXIT_FAILED, EXIT_USAGE, Group, UsageError

if TYPE_CHECKING:
    from gsv.base.commands.native_invocation import RunPython

NAMES: tuple[str, ...] = (*(name for name in SHARED if name != "python"), "gsv")  # the interpreter adds that one

_COMMANDS = Group("The commands of the native shell. `gsv` before them is optional.", SHARED, (JSON,))


def run(
    argv: list[str], *, call: Callable[[str, bytes], bytes], stdin: bytes, cwd: str, python: "RunPython | None" = None
) -> tuple[int, bytes, bytes]:
    """Run one command, and return its exit status, standard output and standard error."""
    from gsv.base.commands.native_invocation import NativeInvocation
    from gsv.base.commands.parsing import HelpRequested, parse
    from gsv.protocol.errors import SyscallError

    invocation = NativeInvocation(_COMMANDS, call, stdin, cwd, python)
    status = 0
    try:
        action, args = parse(_COMMANDS, "gsv", argv[1:]) if argv[0] == "gsv" else parse(_COMMANDS, "", argv)
        invocation.json = args.json
        status = action.run(invocation, args) or 0
    except HelpRequested as text:
        invocation.say(str(text))
    except (UsageError, SyscallError) as error:
        invocation.note(f"{argv[0]}: {error}")
        status = EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED
    return status, bytes(invocation.stdout), bytes(invocation.stderr)
