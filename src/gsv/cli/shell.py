import os
import select
import sys
from argparse import Namespace
from contextlib import suppress

from msgspec.structs import replace

from gsv.base.commands import script_output
from gsv.base.commands.declare import EXIT_FAILED, Option, action, flag
from gsv.base.commands.invocation import decode_text
from gsv.base.commands.text import harmless
from gsv.base.commands.values import duration_ms
from gsv.cli.host import STDIN, Host
from gsv.cli.stdin_use import evidently_reads_stdin
from gsv.protocol.errors import Conflict, NotFound, SyscallError, TooLarge
from gsv.protocol.fs import MAX_FILE_BYTES
from gsv.protocol.shell import INTERRUPT, Exec, ExecResult

_FIRST_BYTE_S = 0.5
_SHOW_EVERY_MS = 300


def _input_for(script: str, *, patient: bool) -> bytes:
    if sys.stdin is None or (os.isatty(STDIN) and not patient):
        return b""
    if not (patient or evidently_reads_stdin(script) or select.select([STDIN], [], [], _FIRST_BYTE_S)[0]):
        return b""
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"Standard input is over {MAX_FILE_BYTES // 2**20} MiB. Send less, or ignore it with -n.")
    return data


def _is_one_stream() -> bool:
    """Output and errors go to the same place, as on a terminal or after `2>&1`, so their order matters."""
    return bool(sys.stdout and sys.stderr) and os.path.samestat(os.fstat(1), os.fstat(2))


def _execute(host: Host, request: Exec) -> ExecResult:
    """On a terminal, a long script's output is shown as it comes."""
    result = host.call(replace(request, yield_ms=_SHOW_EVERY_MS) if request.raw and os.isatty(1) else request)
    try:
        while result.session_id:
            host.write(result.stdout or b"")
            host.write_error(result.stderr or b"")
            result = host.call(Exec("", session_id=result.session_id, yield_ms=_SHOW_EVERY_MS))
    except KeyboardInterrupt:
        with suppress(NotFound, Conflict):  # the poll that was given up has ended it
            host.call(Exec(INTERRUPT, session_id=result.session_id))
        raise
    script_output.show(host, result, "Write it to a file and use `gsv fs get`.")
    return result


def _interact(host: Host, args: Namespace) -> int:
    from gsv.cli.prompts import line_editor

    me = host.client.identity.process
    editor, cwd, status = line_editor(host, "shell"), args.cwd or me.cwd, 0
    while True:
        try:
            shown = "~" + cwd.removeprefix(me.home) if f"{cwd}/".startswith(f"{me.home}/") else cwd
            if not (line := editor.prompt(harmless(f"{me.username}@gsv:{shown}$ ")).strip()):
                continue
            result = _execute(host, Exec(input=line, cwd=cwd, timeout=args.timeout, raw=not host.json, one_stream=True))
        except EOFError:
            return status
        except KeyboardInterrupt:
            continue
        except SyscallError as error:
            host.note(f"gsv: {error}")
            status = EXIT_FAILED
            continue
        cwd, status = result.cwd or cwd, script_output.exit_status(result)
        if line.split()[0] == "exit":
            return status
        if (last := result.stderr or result.stdout) and not last.endswith(b"\n"):
            host.write_error(b"\n")  # or the prompt would overwrite it


@action(
    Option("-c", dest="script", metavar="SCRIPT", help="run this; otherwise standard input is the script"),
    Option("--cwd", metavar="PATH", help="the native folder to start in (default: your home)"),
    Option("--timeout", type=duration_ms, metavar="DURATION", help="default: config/shell/timeout_ms"),
    flag("-n", "--no-stdin", help="give the script no input"),
    flag("--stdin", help="wait for all of standard input, however slow it is"),
)
def shell(host: Host, args: Namespace) -> int:
    """Run a script in the native shell, or open a prompt on a terminal.

    Output and exit status are the script's. With -c, so is standard input,
    unless it stays silent for half a second and the script does not seem to
    read it. At the prompt, only the folder carries over from line to line.
    """
    if args.script is not None:
        script, stdin = args.script, b"" if args.no_stdin else _input_for(args.script, patient=args.stdin)
    elif host.can_ask:
        return _interact(host, args)
    else:
        script, stdin = decode_text(host.read_stdin(), "The script"), b""
    return script_output.exit_status(
        _execute(
            host,
            Exec(script, args.cwd, timeout=args.timeout, stdin=stdin, raw=not host.json, one_stream=_is_one_stream()),
        )
    )
