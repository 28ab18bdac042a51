"""gsv's own commands, such as proc and man."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from bashkit import Bash, BashError, BuiltinContext, BuiltinResult, CommandContext

from gsv.base.commands import native
from gsv.runtime.shell.interpreter.builtins.invocation import Shell
from gsv.runtime.shell.interpreter.encoding import is_utf8
from gsv.runtime.shell.interpreter.refusals import Refused

NAMES = native.NAMES

_Outcome = tuple[int, bytes, bytes]  # the exit status, standard output and standard error
RunPython = Callable[[list[str], bytes, str, dict[str, str]], Awaitable[_Outcome]]  # words, input, folder, variables


def install(bash: Bash, shell: Shell, python: RunPython) -> None:
    """bashkit has two kinds of command. One carries only text. The other carries bytes, but empties the pipe of a
    surrounding `... | while read` loop, which then silently ends. So bytes are for scripts that have no such loop.
    """
    text = shell.script.text
    carry_bytes = any(name in text for name in NAMES) and not _may_read_lines(bash, text)
    for name in NAMES:
        if carry_bytes:
            bash.add_command(name, partial(_run_on_bytes, shell, python))
        else:
            bash.add_builtin(name, partial(_run_on_text, shell, python))  # type: ignore[attr-defined]


def _may_read_lines(bash: Bash, text: str) -> bool:
    try:
        analysis = bash.analyze(text)
    except BashError:  # the lines before a syntax error still run
        return True
    return analysis.is_opaque or any(name == "read" or "/" in name for name in analysis.command_names)


async def _run(shell: Shell, python: RunPython, context: CommandContext | BuiltinContext, stdin: bytes) -> _Outcome:
    argv = [context.name, *context.argv]
    if argv[:2] in (["gsv", "python"], ["gsv", "python3"]):
        return await python(argv[2:], stdin, context.cwd, context.env)
    return native.run_captured(argv, call=shell.syscall, stdin=stdin, cwd=context.cwd, zone=context.env.get("TZ", ""))


async def _run_on_bytes(shell: Shell, python: RunPython, context: CommandContext) -> int:
    stdin = b"".join([chunk async for chunk in context.stdin])
    status, stdout, stderr = await _run(shell, python, context, stdin)
    await context.stderr.write(stderr)
    with suppress(BrokenPipeError):  # `| head` has seen enough
        await context.stdout.write(stdout)
    return status


async def _run_on_text(shell: Shell, python: RunPython, context: BuiltinContext) -> BuiltinResult:
    stdin = (context.stdin or "").encode()
    if not shell.files.damage.may_be_in(stdin):
        status, stdout, stderr = await _run(shell, python, context, stdin)
        if is_utf8(stdout):
            return BuiltinResult(stdout.decode(), stderr.decode(errors="replace"), status)
    shell.refuse(
        Refused(f"binary data for `{context.name}` beside read, eval or another script", "a script of its own")
    )
    return BuiltinResult("", "", 1)
