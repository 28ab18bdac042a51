"""Syscalls that give a person all of their history, in few calls. `gsv export` is built on them."""

from typing import Annotated

from msgspec import Meta

from gsv.protocol.calls import Arguments, Call, Count, Label, Record, Result
from gsv.protocol.conversations import ArchiveKind
from gsv.protocol.fs import Media
from gsv.protocol.proc import HistoryMessage

MAX_SPANS = 10_000


class Span(Arguments):
    """The messages of one log between two ids, both included. Compaction and archiving leave them as they are."""

    log: Label
    first: Count
    last: Count


class Transcript(Record):
    pid: str
    label: str
    conversation_id: str
    title: str
    at: int  # when it began, or for an archived one, when it ended
    archive_id: str | None
    ended_by: ArchiveKind | None
    spans: list[Span]  # all of it, compacted parts included, and then their summaries


class ListResult(Result):
    transcripts: list[Transcript]
    after: str | None  # continues the list; None at its end


class List(Call[ListResult]):
    """List every live conversation of the caller and their agents, or else every archived one."""

    syscall = "proc.transcript.list"
    archived: bool = False
    after: Label = ""


class Message(Record):
    span: int  # its place in the request's list
    message: HistoryMessage
    images: list[Media]


class ReadResult(Result):
    messages: list[Message]
    truncated: bool  # ask again for what follows the last message


class Read(Call[ReadResult]):
    """Read the caller's messages in some spans, in order, with their images."""

    syscall = "proc.transcript.read"
    spans: Annotated[list[Span], Meta(max_length=MAX_SPANS)]
