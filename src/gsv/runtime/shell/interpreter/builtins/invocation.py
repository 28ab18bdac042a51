"""What our builtins have in common: their surroundings, option parsing and error reports."""

import errno
import getopt
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from bashkit import ExecResult

from gsv.runtime.shell.interpreter.builtins.names import Names
from gsv.runtime.shell.interpreter.files import ScriptFiles
from gsv.runtime.shell.interpreter.kernel_client import KernelClient, os_error
from gsv.runtime.shell.messages import Script


class Failure(Exception):
    """Ends a builtin with this message and status 1."""


class Shell:
    """What the commands of one script share."""

    def __init__(self, script: Script, files: ScriptFiles, kernel: KernelClient) -> None:
        self.script = script
        self.files = files
        self._kernel = kernel

    @cached_property
    def names(self) -> Names:
        return Names(self.files)

    def syscall(self, name: str, args: bytes) -> bytes:
        try:
            return self._kernel.syscall(name, args)
        finally:
            self.files.forget()
            self.__dict__.pop("names", None)


class Invocation:
    """One run of a builtin that prints text."""

    def __init__(self, shell: Shell, name: str, arguments: list[str], cwd: str, env: dict[str, str]) -> None:
        self.shell = shell
        self.files = shell.files
        self.name = name
        self.arguments = arguments
        self.cwd = cwd
        self.env = env
        self.stdout: list[str] = []
        self.stderr: list[str] = []
        self.status = 0

    def parse(self, letters: str, words: dict[str, str], *, min_operands: int = 0) -> tuple[dict[str, str], list[str]]:
        """Options by letter, and operands. `letters` and the keys of `words` are as for getopt."""
        try:
            found, operands = getopt.gnu_getopt(self.arguments, letters, list(words))
        except getopt.GetoptError as error:
            known = " ".join(f"-{letter}" for letter in letters if letter != ":") or "none"
            raise Failure(f"{error.msg} (options: {known})") from error
        if len(operands) < min_operands:
            raise Failure("missing operand")
        letter_of = {f"--{word.rstrip('=')}": letter for word, letter in words.items()}
        return {letter_of.get(option, option[1:]): value for option, value in found}, operands

    def path(self, operand: str) -> str:
        if not operand or "\0" in operand:
            raise os_error(errno.ENOENT)
        return "/" + posixpath.normpath(posixpath.join(self.cwd, operand)).lstrip("/")

    def print(self, line: str) -> None:
        self.stdout.append(line + "\n")

    def relay(self, result: ExecResult) -> None:
        self.stdout.append(result.stdout)
        self.stderr.append(result.stderr)
        self.status = result.exit_code

    def complain(self, message: str, status: int = 1) -> None:
        self.stderr.append(f"{self.name}: {message}\n")
        self.status = status

    @contextmanager
    def attempt(self, failure: str, status: int = 1) -> Iterator[None]:
        """Report a file error and go on to the next operand."""
        try:
            yield
        except OSError as error:
            self.complain(f"{failure}: {error.strerror}", status)
