"""All that a kind of channel has to do."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from msgspec import Struct

from gsv.protocol.channels import ChannelKind
from gsv.protocol.errors import Unavailable
from gsv.protocol.notices import NoticeKind
from gsv.protocol.proc import FileInfo

Part = TypeVar("Part")


class Channel(Struct, frozen=True):
    id: str
    owner_uid: int
    kind: ChannelKind
    name: str
    shown: str
    address: str
    bearer: str | None = None
    by_admin: bool = False
    failures: int = 0
    retry_at: int | None = None
    error: str | None = None
    draft_id: str | None = None

    @property
    def is_chat(self) -> bool:
        """A chat also acts as its person."""
        return self.kind != "webhook"


class Message(Struct, frozen=True, omit_defaults=True):
    text: str
    title: str = ""
    is_markdown: bool = False
    kind: NoticeKind | None = None
    notice_id: int | None = None
    approval_id: str | None = None  # the request that it asks about
    files: list[FileInfo] = []
    is_answer: bool = False
    can_undo: bool = False  # what its notice tells of


class NotTaken(Unavailable):
    """The other side is down, or refused. The text holds no secret."""

    def __init__(self, message: str, *, is_final: bool = False, wait_seconds: int = 0) -> None:
        super().__init__(message)
        self.is_final = is_final  # the same request would be refused again
        self.wait_seconds = wait_seconds  # as the other side asked


class Sender(Protocol[Part]):
    async def split(self, message: Message) -> Sequence[Part]:
        """Returns the same parts each time, so that a delivery can go on where it stopped."""

    async def send(self, channel: Channel, part: Part) -> None:
        """Raises `NotTaken`."""
