"""The inbox, under the names and in the shapes that the original GSV's clients use."""

from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol.calls import Call, Label, Record, Result

Level = Literal["info", "success", "warning", "error"]


class Source(Record, omit_defaults=True):
    kind: Literal["user", "process"]
    process_id: str | None = None


class Notification(Record):
    notification_id: str
    title: str
    body: str
    level: Level
    created_at: int
    read_at: int | None
    dismissed_at: int | None
    source: Source
    expires_at: None = None
    actions: list[str] = []  # always empty


class NotificationResult(Result):
    notification: Notification | None


class NotificationsResult(Result):
    notifications: list[Notification]


class Create(Call[NotificationResult]):
    """Put a notice in the caller's inbox."""

    syscall = "notification.create"
    title: Annotated[str, Meta(pattern=r"\S", max_length=200)]
    body: Annotated[str, Meta(max_length=20_000)] = ""
    level: Level = "info"


class List(Call[NotificationsResult]):
    """The notices of the caller's inbox, newest first."""

    syscall = "notification.list"
    include_read: bool = True
    include_dismissed: bool = False
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class MarkRead(Call[NotificationResult]):
    """Mark a notice as read. An unknown id gives null."""

    syscall = "notification.mark_read"
    notification_id: Label


class Dismiss(Call[NotificationResult]):
    """Mark a notice as read, and leave it out of `notification.list`. An unknown id gives null."""

    syscall = "notification.dismiss"
    notification_id: Label
