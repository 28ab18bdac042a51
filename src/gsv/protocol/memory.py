"""The facts that a person's agents always know, and the passages that are recalled for them."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Label, Positive, Record, Result

FILE_NAME = "memory.md"  # in the person's home
FULL_CHARS = 4000  # past this, the agent is asked to consolidate
MAX_CHARS = 8000
MAX_FACT_CHARS = 1000
ID = re.compile(r"\[?[0-9a-f]{6}\]?")  # as a prompt shows it, or bare

FactText = Annotated[str, Meta(max_length=MAX_CHARS)]
FactNames = Annotated[list[FactText], Meta(min_length=1, max_length=500)]


class Fact(Record):
    id: str  # it comes from the text, so it changes with that
    text: str
    heading: str = ""  # that it stands under in the file


class ListResult(Result):
    memories: list[Fact]
    path: str
    chars: int
    warning: str | None  # that it is full, or that some of the file is not loaded


class List(Call[ListResult]):
    """List the facts in the owner's memory."""

    syscall = "memory.list"


class ChangeResult(Result):
    id: str | None  # of the fact that now holds the text
    change: str | None  # for `memory.undo`; None if nothing changed
    added: list[Fact]
    removed: list[Fact]
    warning: str | None


class Add(Call[ChangeResult]):
    """Remember a fact about the owner. One that is there already changes nothing."""

    syscall = "memory.add"
    text: FactText


class Replace(Call[ChangeResult]):
    """Correct a fact, or merge several into one. Each is named by its id, or by words that only it has."""

    syscall = "memory.replace"
    ids: FactNames
    text: FactText


class Forget(Call[ChangeResult]):
    """Take facts out of memory, prompts and recall. Each is named by its id, or by words that only it has."""

    syscall = "memory.forget"
    ids: FactNames


class Undo(Call[ChangeResult]):
    """Take back a change to memory, by default the last. Removed facts come from the file's old version."""

    syscall = "memory.undo"
    change: Label | None = None


class RecalledPassage(Record, omit_defaults=True):
    before: int  # the id of the message that it was recalled for
    kind: Literal["note", "chat", "skill"]
    source: str  # a path, a pid or a skill's id
    title: str
    at: int  # when it was written
    text: str
    message_id: int = 0  # in a chat
    role: str = ""  # of that message


class RecalledResult(Result):
    passages: list[RecalledPassage]


class ListRecalled(Call[RecalledResult]):
    """List what was recalled for a process's messages, unless it has been erased or forgotten since."""

    syscall = "memory.recalled"
    pid: str | None = None
    message_id: Positive | None = None  # only for this one
