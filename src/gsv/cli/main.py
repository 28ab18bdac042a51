"""The entry point: run one command, and turn its failure into a message and an exit status."""

import errno
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from gsv import __version__
from gsv.base.commands.declare import EXIT_FAILED, EXIT_USAGE, Action, Group, UsageError
from gsv.base.commands.parsing import HelpRequested, parse
from gsv.base.commands.text import harmless
from gsv.cli.catalog import GSV
from gsv.protocol.errors import SyscallError

EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141


def _fill_closed_streams() -> None:
    """If a stream stayed closed, the kernel's socket could become descriptor 1 and receive our output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _run(action: Action, args: Namespace) -> int:
    from gsv.cli.host import Host  # late: `--help` needs none of it

    _fill_closed_streams()
    with Host(args) as host:
        return action.run(host, args) or 0


def _dispatch(program: str, catalog: Group, words: Sequence[str]) -> int:
    if list(words[:1]) == ["--complete"]:  # the scripts of `gsv completion` ask this
        from gsv.cli.completion import answer

        print(answer(catalog, words[1:]), end="", flush=True)
        return 0
    try:
        if list(words) == ["--version"]:
            raise HelpRequested(f"gsv {__version__}" if catalog is GSV else f"{program} (gsv {__version__})")
        action, args = parse(catalog, program, words)
    except HelpRequested as text:
        print(text, flush=True)
        return 0
    return _run(action, args)


def run_program(program: str, catalog: Group, words: Sequence[str]) -> int:
    def fail(message: object, status: int) -> int:
        print(harmless(f"{program}: {message}"), file=sys.stderr)
        return status

    try:
        return _dispatch(program, catalog, words)
    except UsageError as error:
        return fail(error, EXIT_USAGE)
    except SyscallError as error:
        return fail(error, EXIT_FAILED)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains
        return EXIT_BROKEN_PIPE
    except OSError as error:
        if error.errno == errno.ENOSPC:
            return fail("The disk is full. Free some space on it, or choose another place.", EXIT_FAILED)
        return fail(f"{error.filename}: {error.strerror}." if error.filename else error, EXIT_FAILED)


def main(argv: Sequence[str] | None = None) -> int:
    return run_program("gsv", GSV, sys.argv[1:] if argv is None else argv)
