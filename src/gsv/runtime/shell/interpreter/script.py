"""Runs one script in a fresh interpreter."""

import shlex
from collections.abc import Callable
from functools import cache, partial

from bashkit import Bash, ExecResult, ExecutionProfile
from msgspec.structs import replace

from gsv.runtime.shell.interpreter import builtins
from gsv.runtime.shell.interpreter.builtins.invocation import Shell
from gsv.runtime.shell.interpreter.encoding import is_utf8
from gsv.runtime.shell.interpreter.files import STDIN_PATH, ScriptFiles
from gsv.runtime.shell.interpreter.kernel_client import KernelClient
from gsv.runtime.shell.interpreter.mount import mounted
from gsv.runtime.shell.interpreter.python import command as python
from gsv.runtime.shell.interpreter.refusals import Refused
from gsv.runtime.shell.interpreter.review import Review
from gsv.runtime.shell.messages import Finished, Output, Script

_MAX_VARIABLE_BYTES = 128 * 2**20
_UNLIMITED = 2**48  # the kernel's deadline is the limit on work
_COMMANDS = builtins.NAMES.union(python.NAMES)


class _Progress:
    """Passes output on as it appears, up to one byte more than the kernel keeps, so that it can tell."""

    def __init__(self, kernel: KernelClient, script: Script) -> None:
        self._kernel = kernel
        self._one_stream = script.one_stream
        self._stdout_room = self._stderr_room = script.max_output_bytes + 1

    def __call__(self, stdout: str, stderr: str) -> None:
        if self._one_stream:
            stdout, stderr = stdout + stderr, ""
        out, err = stdout.encode()[: self._stdout_room], stderr.encode()[: self._stderr_room]
        self._stdout_room -= len(out)
        self._stderr_room -= len(err)
        if out or err:
            self._kernel.send_output(out, err)


async def _execute(
    script: Script, kernel: KernelClient, progress: Callable[[str, str], None] | None
) -> tuple[ExecResult, str]:
    """Also gives the folder in which the script ended."""
    files = ScriptFiles(kernel, _COMMANDS, script.stdin)
    files.damage.note(script.text.encode())

    @cache
    def interpreter(stock: str | None) -> Bash:
        bash = Bash(
            username=script.username,
            hostname="gsv",
            cwd=script.cwd,
            env={} if stock else {"UID": str(script.uid), "EUID": str(script.uid), **script.env},
            profile=ExecutionProfile.Interactive,
            max_commands=_UNLIMITED,
            max_loop_iterations=_UNLIMITED,
            max_memory=_MAX_VARIABLE_BYTES,
        )
        if stock in (None, "awk"):  # the others start no commands
            monty.install(bash)
            builtins.install(bash, shell, monty.run, stock=stock)
        bash.mount("/", root)
        kernel.on_refusal.append(bash.cancel)
        return bash

    shell = Shell(script, files, kernel, interpreter)
    monty = python.Python(shell, kernel, partial(_run_nested, shell, kernel))
    with mounted(files) as root:
        try:
            bash, review = interpreter(None), Review()
            text = review.script(script.text)
            if script.stdin:  # bashkit takes none, and `exec <file` would spoil bytes that are not UTF-8
                text = f"{{ eval {shlex.quote(text)}; }} <{STDIN_PATH}"
            files.review = review.file
            result = await bash.execute(builtins.prelude(script.text) + text, progress)
        finally:
            interpreter.cache_clear()  # the collector cannot see the cycle that runs through bashkit
    if kernel.refusal is None:
        files.damage.check(result.stdout_bytes)  # type: ignore[attr-defined]
    return result, bash.shell_state().cwd


async def _run_nested(
    outer: Shell, kernel: KernelClient, text: str, cwd: str, env: dict[str, str], stdin: str
) -> ExecResult:
    """Runs a Python program's shell command in another interpreter, in the same transaction."""
    try:
        result, _ = await _execute(
            replace(outer.script, text=text, cwd=cwd, env=env, stdin=stdin.encode()), kernel, None
        )
    except Refused as refusal:
        kernel.stop(str(refusal))
    finally:
        outer.files.forget()
    return result


async def run_script(script: Script, kernel: KernelClient) -> Finished:
    progress = _Progress(kernel, script)
    try:
        result, cwd = await _execute(script, kernel, progress)
    except Refused as refusal:
        kernel.refuse(refusal)
    finally:
        kernel.on_refusal.clear()
    if kernel.refusal:
        return Finished(1, script.cwd, None, False, kernel.refusal)
    truncated = result.stdout_truncated or result.stderr_truncated
    if result.error is None:
        return Finished(result.exit_code, cwd, _exact_output(result, script), truncated, None)
    if result.error.startswith("parse error"):
        progress("", f"bash: {result.error}\n")
        return Finished(2, cwd, None, truncated, None)
    stopped = f"The script was stopped: {result.error}. Do the work in smaller pieces, or run it on a device."
    return Finished(result.exit_code, cwd, None, truncated, stopped)


def _exact_output(result: ExecResult, script: Script) -> Output | None:
    """One stream has been passed on in order already. That will do unless it was cut, or was not text."""
    stdout, stderr, limit = result.stdout_bytes, result.stderr_bytes, script.max_output_bytes  # type: ignore[attr-defined]
    if script.one_stream and stderr and len(stdout) + len(stderr) <= limit:
        return None if is_utf8(stdout) else Output(stdout + stderr, b"")
    return Output(stdout[: limit + 1], stderr[: limit + 1])
