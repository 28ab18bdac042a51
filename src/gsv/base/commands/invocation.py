"""All that a command may touch. The host and the native shell each supply their own."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

import msgspec

from gsv.base.commands.declare import Group
from gsv.base.commands.text import cell, harmless
from gsv.protocol.calls import Call, Result
from gsv.protocol.errors import Conflict, Invalid

if TYPE_CHECKING:
    from gsv.protocol.proc import Wait, WaitResult

R = TypeVar("R", bound=Result)


def decode_text(data: bytes, source: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Invalid(f"{source} is not UTF-8 text (see byte {error.start}). Convert it first.") from error


class Invocation(ABC):
    prefix = ""  # what to type before a command's name
    on_terminal = False  # whether standard output is one

    def __init__(self, commands: Group, *, json: bool) -> None:
        self.commands = commands
        self.json = json

    @abstractmethod
    def call(self, request: Call[R]) -> R: ...

    @abstractmethod
    def read_stdin(self) -> bytes: ...

    @abstractmethod
    def read_file(self, path: str) -> bytes:
        """Reads a file of the place where the command was typed."""

    @abstractmethod
    def write_file(self, path: str, data: bytes) -> None:
        """Writes a file in the place where the command was typed."""

    @abstractmethod
    def create_file(self, path: str, data: bytes) -> bool:
        """Does the same, with any missing folders, unless the name is taken. Returns whether it did."""

    def write_new_file(self, path: str, data: bytes) -> str:
        """Returns the path that it used, which has a number if the name was taken."""
        stem, suffix = posixpath.splitext(path)
        for each in (path, *(f"{stem}-{number}{suffix}" for number in range(2, 100))):
            if self.create_file(each, data):
                return each
        raise Conflict(f"{path} cannot be made, nor a numbered one beside it. Choose another folder.")

    @abstractmethod
    def write(self, data: bytes) -> None:
        """Writes to standard output. The bytes are exact, unless that is a terminal."""

    @abstractmethod
    def write_error(self, data: bytes) -> None:
        """Does the same for standard error."""

    def native_path(self, path: str) -> str:
        """Returns a path as the kernel should get it. The kernel starts from the caller's home."""
        return path

    def wait(self, request: "Wait") -> "WaitResult":
        return self.call(request)

    def text_or_stdin(self, text: str) -> str:
        if text != "-":
            return text
        given = decode_text(self.read_stdin(), "Standard input")
        return given[:-1].removesuffix("\r") if given.endswith("\n") else given

    def say(self, text: str) -> None:
        self.write(harmless(text).encode() + b"\n")

    def note(self, text: str) -> None:
        self.write_error(harmless(text).encode() + b"\n")

    def write_json(self, value: object) -> None:
        self.write(msgspec.json.encode(value) + b"\n")

    def report(self, result: object, text: str) -> None:
        if self.json:
            self.write_json(result)
        elif text:
            self.say(text)

    def report_fields(self, result: object, **fields: object) -> None:
        pairs = (f"{name}={_field(value)}" for name, value in fields.items() if value not in (None, ""))
        self.report(result, " ".join(pairs))

    def report_table(self, result: object, header: str, rows: Iterable[Sequence[object]]) -> None:
        self.report(result, "" if self.json else self.table(header, rows))

    def table(self, header: str, rows: Iterable[Sequence[object]]) -> str:
        """Prints rows, aligned on a terminal, and otherwise separated by tabs."""
        lines = [header.split(), *([cell(value) for value in row] for row in rows)]
        if not self.on_terminal:
            return "\n".join("\t".join(line) for line in lines)
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _field(value: object) -> str:
    if isinstance(value, str) and not any(character.isspace() or character == '"' for character in value):
        return value
    return msgspec.json.encode(value).decode()
