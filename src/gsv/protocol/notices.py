"""Syscalls for a person's inbox."""

from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Count, Label, Record, Result
from gsv.protocol.proc import FileInfo

NoticeKind = Literal[
    "result",
    "reminder",
    "message",
    "scheduled",
    "changed",
    "remembered",
    "failure",
    "approval",
    "blocked",
    "budget",
    "limit",
]
Delivery = Literal["pending", "delivered", "failed"]


class NoticeInfo(Record):
    id: int
    kind: NoticeKind
    title: str
    text: str
    source: str  # a schedule's id, or a pid
    created_at: int
    read: bool
    delivery: Delivery | None = None  # to the person's outside channels, if there are any
    delivery_error: str | None = None
    outside: str | None = None  # names the outside content that its writer had read
    files: list[FileInfo] = []
    pid: str | None = None  # with `conversationId`, where it came from
    conversation_id: str | None = None


class NoticesResult(Result):
    notices: list[NoticeInfo]
    unread: int


class List(Call[NoticesResult]):
    """The newest notices of the caller's inbox, oldest first."""

    syscall = "inbox.list"
    unread_only: bool = False
    id: Count | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50


class MarkRead(Call[NoticesResult]):
    """Mark notices as read: those in `ids`, or all. An agent's call changes nothing."""

    syscall = "inbox.read"
    ids: Annotated[list[Count], Meta(max_length=1000)] | None = None


class NotifyResult(Result):
    id: int


class Notify(Call[NotifyResult]):
    """Put a notice in the owner's inbox."""

    syscall = "inbox.notify"
    text: Annotated[str, Meta(min_length=1, max_length=20_000)]
    title: Label = ""
