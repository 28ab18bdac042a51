"""Runs one script in a fresh interpreter."""

import shlex
from collections.abc import Callable
from functools import partial

from bashkit import Bash, ExecResult, ExecutionProfile
from msgspec.structs import replace

from gsv.runtime.shell.interpreter import braces, builtins
from gsv.runtime.shell.interpreter.builtins.invocation import Shell
from gsv.runtime.shell.interpreter.files import STDIN_PATH, ScriptFiles
from gsv.runtime.shell.interpreter.kernel_client import KernelClient
from gsv.runtime.shell.interpreter.mount import mounted
from gsv.runtime.shell.interpreter.python import command as python
from gsv.runtime.shell.messages import Finished, Output, Script

_MAX_VARIABLE_BYTES = 128 * 2**20
_UNLIMITED = 2**48  # the kernel's deadline is the limit on work
_COMMANDS = frozenset(Bash().ls("/bin")).union(builtins.NAMES, python.NAMES).difference(builtins.UNAVAILABLE)


class _Progress:
    """Passes output on as it appears, up to one byte more than the kernel keeps, so that it can tell."""

    def __init__(self, kernel: KernelClient, limit: int) -> None:
        self._kernel = kernel
        self._stdout_room = self._stderr_room = limit + 1

    def __call__(self, stdout: str, stderr: str) -> None:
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
    shell = Shell(script, files, kernel)
    bash = Bash(
        username=script.username,
        hostname="gsv",
        cwd=script.cwd,
        env={"UID": str(script.uid), "EUID": str(script.uid), **script.env},
        profile=ExecutionProfile.Interactive,
        max_commands=_UNLIMITED,
        max_loop_iterations=_UNLIMITED,
        max_memory=_MAX_VARIABLE_BYTES,
    )
    monty = python.Python(shell, kernel, partial(_run_nested, shell, kernel))
    monty.install(bash)
    builtins.install(bash, shell, monty.run)
    # bashkit takes no stdin, and `exec <file` would spoil bytes that are not UTF-8.
    text = f"{{ eval {shlex.quote(script.text)}; }} <{STDIN_PATH}" if script.stdin else script.text
    if refusal := braces.too_large(bash, script.text):
        text = f"echo {shlex.quote(f'bash: {refusal}')} >&2; exit 2"
    with mounted(files) as root:
        bash.mount("/", root)
        result = await bash.execute(text, progress)
    return result, bash.shell_state().cwd


async def _run_nested(
    outer: Shell, kernel: KernelClient, text: str, cwd: str, env: dict[str, str], stdin: str
) -> ExecResult:
    """Runs a Python program's shell command in another interpreter, in the same transaction."""
    try:
        result, _ = await _execute(
            replace(outer.script, text=text, cwd=cwd, env=env, stdin=stdin.encode()), kernel, None
        )
    finally:
        outer.files.forget()
    return result


async def run_script(script: Script, kernel: KernelClient) -> Finished:
    progress = _Progress(kernel, script.max_output_bytes)
    result, cwd = await _execute(script, kernel, progress)
    truncated = result.stdout_truncated or result.stderr_truncated
    if result.error is None:
        return Finished(result.exit_code, cwd, _exact_output(result, script.max_output_bytes + 1), truncated, None)
    if result.error.startswith("parse error"):
        progress("", f"bash: {result.error}\n")
        return Finished(2, cwd, None, truncated, None)
    stopped = f"The script was stopped: {result.error}. Do the work in smaller pieces, or run it on a device."
    return Finished(result.exit_code, cwd, None, truncated, stopped)


def _exact_output(result: ExecResult, limit: int) -> Output:
    return Output(result.stdout_bytes[:limit], result.stderr_bytes[:limit])  # type: ignore[attr-defined]
