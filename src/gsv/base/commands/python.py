import os
import re
import shlex
from argparse import SUPPRESS, Namespace

from gsv.base.commands import script_output
from gsv.base.commands.declare import Option, UsageError, action, flag
from gsv.base.commands.invocation import Invocation, decode_text
from gsv.base.commands.native_invocation import NativeInvocation
from gsv.protocol.scripts import Program
from gsv.protocol.shell import Exec

_READS_STDIN = re.compile(r"\bstdin\b|\binput\(")


@action(
    Option("words", nargs="*", default=[], metavar="FILE|ARG", help="the program (`-`: standard input), then sys.argv"),
    Option("-c", dest="code", metavar="CODE", help="run this instead of a file"),
    Option("-m", dest="module", help=SUPPRESS),
    Option("--name", default="-c", help=SUPPRESS),  # names the file that the code came from
    flag("-V", "--version", help="print the version"),
)
def python(invocation: Invocation, args: Namespace) -> int:
    """Run a Python program in the native shell.

    open(), pathlib and os work on the native files, and changes are saved
    with the script's. `import gsv` gives the rest:

    gsv.shell(script, input="")    its output; raises if it fails
    gsv.mcp(server, tool, **args)  an MCP tool's structured result, or its text
    gsv.call(syscall, **args)      any syscall's result, as a dict

    The real shell has CPython. The emulated one has Monty, a subset of 3.14:

    Modules: asyncio base64 binascii bisect collections colorsys copy csv
    dataclasses datetime decimal fnmatch functools hashlib itertools json
    keyword math os pathlib random re stat statistics sys time tomllib typing
    unicodedata (some only in part), and NAME.py in the current folder.

    Missing: all other modules (no pip, subprocess, urllib or io), yield,
    @property, @staticmethod, @classmethod, subclasses of built-in types and
    exceptions, and file encodings other than UTF-8.
    """
    is_on_host = not isinstance(invocation, NativeInvocation)
    if is_on_host and (args.version or args.module):
        return _run_in_kernel(invocation, ["-V"] if args.version else ["-m", args.module, *args.words], b"")
    if args.version:
        invocation.say("Python 3.14 (Monty, a sandboxed subset; see `python --help`)")
        return 0
    if args.module:
        raise UsageError(f"There is no `python -m {args.module}` here, and nothing to install. See `python --help`.")
    program = _program(invocation, args)
    if isinstance(invocation, NativeInvocation):
        return invocation.run_python(program)
    words = [f"--name={program.argv[0]}", "-c", program.code, *program.argv[1:]]
    return _run_in_kernel(invocation, words, program.stdin)


def _program(invocation: Invocation, args: Namespace) -> Program:
    if args.code is not None:
        code, argv = args.code, [args.name, *args.words]
    elif (argv := args.words or ["-"])[0] != "-":
        code = decode_text(invocation.read_file(argv[0]), argv[0])
    elif _stdin_is_terminal(invocation):
        raise UsageError("There is no prompt. Give a FILE, or -c CODE.")
    else:
        return Program(decode_text(invocation.read_stdin(), "The program"), argv, b"")
    # On the host, input that never ends must not hold up a program that does not read it.
    is_wanted = isinstance(invocation, NativeInvocation) or _READS_STDIN.search(code)
    return Program(code, argv, invocation.read_stdin() if is_wanted and not _stdin_is_terminal(invocation) else b"")


def _stdin_is_terminal(invocation: Invocation) -> bool:
    return not isinstance(invocation, NativeInvocation) and os.isatty(0)


def _run_in_kernel(invocation: Invocation, words: list[str], stdin: bytes) -> int:
    result = invocation.call(Exec(shlex.join(["gsv", "python", *words]), stdin=stdin, raw=not invocation.json))
    script_output.show(invocation, result, "Write it to a file instead.")
    return script_output.exit_status(result)
