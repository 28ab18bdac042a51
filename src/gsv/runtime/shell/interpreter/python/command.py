"""Puts `python` and `python3` in an interpreter. Unlike gsv's other commands, they see its variables and its files."""

import asyncio
import errno
import posixpath
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bashkit import Bash, BashError, BuiltinContext, BuiltinResult, ExecResult

from gsv.base.commands import native
from gsv.runtime.shell.interpreter.builtins.invocation import Shell
from gsv.runtime.shell.interpreter.kernel_client import KernelClient, os_error

NAMES = ("python", "python3")

_SHEBANG = re.compile(rb"#![^\n]*\bpython[\d.]*(\s|$)")

RunNested = Callable[[str, str, dict[str, str], str], Awaitable[ExecResult]]  # script, folder, variables, input


class Python:
    def __init__(self, shell: Shell, kernel: KernelClient, run_nested: RunNested) -> None:
        self._shell, self._kernel, self._run_nested = shell, kernel, run_nested

    def install(self, bash: Bash) -> None:
        for name in NAMES:
            bash.add_builtin(name, self._run_command)  # type: ignore[attr-defined]
        # bashkit runs a file as bash unless its first line names one of bashkit's own commands.
        if ".py" in self._shell.script.text:
            with suppress(BashError):  # running the script reports it
                for name in bash.analyze(self._shell.script.text).command_names:
                    if "/" in name and name.endswith(".py"):
                        expanded = self._shell.script.env["HOME"] + name[1:] if name.startswith("~/") else name
                        bash.add_builtin(expanded, self._run_file)  # type: ignore[attr-defined]

    async def run(self, words: list[str], stdin: bytes, cwd: str, env: dict[str, str]) -> tuple[int, bytes, bytes]:
        from gsv.runtime.shell.interpreter.python.sandbox import Sandbox

        sandbox = Sandbox(self._shell, self._kernel, self._run_nested, cwd, env)
        argv = ["python", *_ending_options(words)]
        try:
            return await asyncio.to_thread(
                native.run_captured, argv, call=self._shell.syscall, stdin=stdin, cwd=cwd, python=sandbox.run
            )
        finally:
            sandbox.end()  # `timeout` may have given up on it

    async def _run_command(self, context: BuiltinContext, *first: str) -> BuiltinResult:
        stdin = (context.stdin or "").encode()
        status, stdout, stderr = await self.run([*first, *context.argv], stdin, context.cwd, context.env)
        return BuiltinResult(stdout.decode(), stderr.decode(), status)

    async def _run_file(self, context: BuiltinContext) -> BuiltinResult:
        name, files = context.name, self._shell.files
        path = posixpath.normpath(posixpath.join(context.cwd, name))
        try:
            if not files.stat(path).mode & 0o111:
                raise os_error(errno.EACCES)
            is_python = _SHEBANG.match(files.read(path))
        except OSError as error:
            return BuiltinResult("", f"bash: {name}: {error.strerror}\n", 127 if error.errno == errno.ENOENT else 126)
        if not is_python:
            return BuiltinResult("", f"bash: {name}: its first line names no Python. Use `python {name}`.\n", 126)
        return await self._run_command(context, name)


def _ending_options(words: list[str]) -> list[str]:
    """As in CPython, whatever follows the program is the program's, options included."""
    words = words[1:] if words[:1] == ["-u"] else words  # unbuffered output, which means nothing here
    for at, word in enumerate(words):
        if word == "--":
            break
        if word in ("-c", "-m") and words[at + 1 :]:
            return [*words[:at], f"{word}={words[at + 1]}", "--", *words[at + 2 :]]
        if word == "-" or not word.startswith("-"):
            return [*words[:at], "--", *words[at:]]
    return words
