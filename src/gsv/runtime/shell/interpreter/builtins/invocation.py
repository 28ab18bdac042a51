"""What our builtins have in common: their surroundings, option parsing and error reports."""

import errno
import getopt
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from zoneinfo import ZoneInfo

from bashkit import Bash, BuiltinContext, ExecResult

from gsv.runtime.shell.interpreter.allowed import unknown_option
from gsv.runtime.shell.interpreter.builtins.names import Names
from gsv.runtime.shell.interpreter.encoding import is_utf8, not_utf8
from gsv.runtime.shell.interpreter.files import ScriptFiles
from gsv.runtime.shell.interpreter.kernel_client import KernelClient, os_error
from gsv.runtime.shell.interpreter.refusals import Refused
from gsv.runtime.shell.messages import Script


class Failure(Exception):
    """Ends a builtin with this message and status 1."""


def zone_of(env: dict[str, str]) -> ZoneInfo:
    try:
        return ZoneInfo(env.get("TZ") or "UTC")
    except (KeyError, ValueError, OSError) as error:
        raise Refused(f"the time zone TZ={env['TZ']}", "a name such as Europe/Berlin") from error


class Shell:
    """What the commands of one script share."""

    def __init__(self, script: Script, files: ScriptFiles, kernel: KernelClient, stock: Callable[[str], Bash]) -> None:
        self.script = script
        self.files = files
        self.stock = stock  # gives an interpreter in which the named command is bashkit's own
        self.refuse = kernel.refuse
        self._kernel = kernel

    @cached_property
    def names(self) -> Names:
        return Names(self.files)

    def syscall(self, name: str, args: bytes) -> bytes:
        try:
            result = self._kernel.syscall(name, args)
            self.files.damage.note(result)
            return result
        finally:
            self.files.forget()
            self.__dict__.pop("names", None)


class Invocation:
    """One run of a builtin that prints text."""

    def __init__(self, shell: Shell, context: BuiltinContext) -> None:
        self.shell = shell
        self.files = shell.files
        self.context = context
        self.name = context.name
        self.arguments = context.argv
        self.cwd = context.cwd
        self.env = context.env
        self.stdout: list[str] = []
        self.stderr: list[str] = []
        self.status = 0

    def parse(self, letters: str, words: dict[str, str], *, min_operands: int = 0) -> tuple[dict[str, str], list[str]]:
        """Options by letter, and operands. `letters` and the keys of `words` are as for getopt."""
        try:
            found, operands = getopt.gnu_getopt(self.arguments, letters, list(words))
        except getopt.GetoptError as error:
            raise unknown_option(self.name, error, letters) from error
        if len(operands) < min_operands:
            raise Failure("missing operand")
        letter_of = {f"--{word.rstrip('=')}": letter for word, letter in words.items()}
        return {letter_of.get(option, option[1:]): value for option, value in found}, operands

    def path(self, operand: str) -> str:
        if not operand or "\0" in operand:
            raise os_error(errno.ENOENT)
        return "/" + posixpath.normpath(posixpath.join(self.cwd, operand)).lstrip("/")

    def kind(self, operand: str) -> str | None:
        """What the operand is once links are followed."""
        try:
            return self.files.stat(self.path(operand)).kind
        except OSError:  # the operation itself says what is wrong
            return None

    def is_link(self, operand: str) -> bool:
        path = self.path(operand)
        return self.files.exists(path) and self.files.lstat(path).kind == "link"

    def read(self, operand: str) -> bytes:
        if operand in ("-", "/dev/stdin"):
            if self.files.damage.may_be_in(data := (self.context.stdin or "").encode()):
                raise not_utf8(f"the input of `{self.name}`")
            return data
        if operand.startswith("/dev/fd/"):  # only the script's own interpreter knows the files of `<(command)`
            return self.context.fs.read_file(operand)
        return self.files.read(self.path(operand))

    def print(self, line: str) -> None:
        self.stdout.append(line + "\n")

    def relay(self, result: ExecResult) -> None:
        if result.error or result.stdout_truncated:
            raise Refused(f"room for this `{self.name}` ({result.error or 'too much output'})", "smaller pieces")
        if not is_utf8(result.stdout_bytes):  # type: ignore[attr-defined]
            raise not_utf8(f"the output of `{self.name}`")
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
