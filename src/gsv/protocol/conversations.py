"""Syscalls for the conversations of a process, their compacted segments, and archives.

An absent `conversationId` means `default`, or for a process that names itself, the conversation that it is in.
"""

from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Count, Label, Positive, Record, Result
from gsv.protocol.proc import ConversationId, EndResult, HistoryMessage, MessageText, PageSize

Overflow = Literal["auto-compact", "fail"]
ArchiveKind = Literal["segment", "reset", "kill", "close", "resend"]


class ConversationInfo(Result):
    pid: str
    conversation_id: str
    title: str
    generation: int
    message_count: int
    created_at: int


class Open(Call[ConversationInfo]):
    """Create a named conversation, or describe it if it exists. Sending to a new name also creates it."""

    syscall = "proc.conversation.open"
    conversation_id: ConversationId
    pid: str | None = None
    title: Label = ""


class Get(Call[ConversationInfo]):
    """Describe a conversation."""

    syscall = "proc.conversation.get"
    pid: str | None = None
    conversation_id: ConversationId | None = None


class ListResult(Result):
    conversations: list[ConversationInfo]


class List(Call[ListResult]):
    """List the conversations of a process."""

    syscall = "proc.conversation.list"
    pid: str | None = None


class Close(Call[EndResult]):
    """Archive and remove a named conversation."""

    syscall = "proc.conversation.close"
    conversation_id: ConversationId
    pid: str | None = None


class Reset(Call[EndResult]):
    """Archive and empty one conversation."""

    syscall = "proc.conversation.reset"
    pid: str | None = None
    conversation_id: ConversationId | None = None


class PolicyResult(Result):
    overflow: Overflow
    compact_at_pressure: float
    keep_last: int


class GetPolicy(Call[PolicyResult]):
    """What a conversation does when it outgrows the model's window."""

    syscall = "proc.conversation.policy.get"
    pid: str | None = None
    conversation_id: ConversationId | None = None


class SetPolicy(Call[PolicyResult]):
    """Change when a conversation is compacted, and how many messages stay."""

    syscall = "proc.conversation.policy.set"
    pid: str | None = None
    conversation_id: ConversationId | None = None
    overflow: Overflow | None = None
    compact_at_pressure: Annotated[float, Meta(gt=0, le=1)] | None = None
    keep_last: Count | None = None


class ArchiveInfo(Record):
    id: str
    kind: ArchiveKind
    pid: str
    label: str
    conversation_id: str
    message_count: int
    summary: str
    created_at: int


class CompactResult(Result):
    pid: str
    conversation_id: str
    archived_messages: int  # 0, with no segment, when there was nothing to compact
    segment: ArchiveInfo | None


class Compact(Call[CompactResult]):
    """Replace older messages by a summary, written by the model unless one is given. They stay readable."""

    syscall = "proc.conversation.compact"
    pid: str | None = None
    conversation_id: ConversationId | None = None
    keep_last: Count | None = None
    through_message_id: Positive | None = None
    summary: MessageText | None = None
    generate_summary: bool = False


class Fork(Call[ConversationInfo]):
    """Start a conversation that shares history up to a message, or that restores a segment."""

    syscall = "proc.conversation.fork"
    pid: str | None = None
    conversation_id: ConversationId | None = None
    through_message_id: Positive | None = None
    segment_id: str | None = None
    segment_only: bool = False
    target_conversation_id: ConversationId | None = None
    title: Label = ""


class SegmentsResult(Result):
    segments: list[ArchiveInfo]


class Segments(Call[SegmentsResult]):
    """List the parts that compaction took out of a conversation."""

    syscall = "proc.conversation.segments"
    pid: str | None = None
    conversation_id: ConversationId | None = None


class ArchivePage(Result):
    archive: ArchiveInfo
    messages: list[HistoryMessage]
    truncated: bool


class ReadSegment(Call[ArchivePage]):
    """Read the messages of a segment."""

    syscall = "proc.conversation.segment.read"
    segment_id: str
    pid: str | None = None
    conversation_id: ConversationId | None = None
    limit: PageSize = 200
    offset: Count = 0


class ArchivesResult(Result):
    archives: list[ArchiveInfo]


class Archives(Call[ArchivesResult]):
    """List the newest archives that reset, kill and close left, oldest first."""

    syscall = "proc.archive.list"
    pid: str | None = None
    limit: PageSize = 200


class ReadArchive(Call[ArchivePage]):
    """Read an archive: the whole conversation, compacted parts included."""

    syscall = "proc.archive.read"
    archive_id: str
    limit: PageSize = 200
    offset: Count = 0
