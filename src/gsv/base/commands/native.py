"""The shared commands, as the native shell runs them. They reach only `call` and the bytes given."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from gsv.base.commands.catalog import JSON, SHARED
from gsv.base.commands.declare import EXIT_FAILED, EXIT_USAGE, Group, UsageError

if TYPE_CHECKING:
    from gsv.base.commands.native_invocation import NativeInvocation, RunPython

NAMES: tuple[str, ...] = (*(name for name in SHARED if name != "python"), "gsv")  # the interpreter adds that one

COMMANDS = Group("The commands of the native shell. `gsv` before them is optional.", SHARED, (JSON,))


def run(argv: list[str], invocation: "NativeInvocation", zone: str = "") -> int:
    """Runs one command, and returns its exit status. `zone` is the script's TZ."""
    from gsv.base.commands.parsing import HelpRequested, parse
    from gsv.base.commands.text import ZONE_NAME
    from gsv.protocol.errors import SyscallError

    ZONE_NAME.set(zone)
    try:
        action, args = parse(COMMANDS, "gsv", argv[1:]) if argv[0] == "gsv" else parse(COMMANDS, "", argv)
        invocation.json = args.json
        return action.run(invocation, args) or 0
    except HelpRequested as text:
        invocation.say(str(text))
        return 0
    except (UsageError, SyscallError) as error:
        invocation.note(f"{argv[0]}: {error}")
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED


def run_captured(
    argv: list[str],
    *,
    call: Callable[[str, bytes], bytes],
    stdin: bytes,
    cwd: str,
    python: "RunPython | None" = None,
    zone: str = "",
) -> tuple[int, bytes, bytes]:
    """Runs one command, and returns its exit status, standard output and standard error."""
    from gsv.base.commands.native_invocation import NativeInvocation

    invocation = NativeInvocation(COMMANDS, call, stdin, cwd, python)
    return run(argv, invocation, zone), bytes(invocation.stdout), bytes(invocation.stderr)
