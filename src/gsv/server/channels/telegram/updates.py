"""The fields of an update that gsv reads. Whatever else Telegram adds cannot make one unreadable."""

from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace


class User(Struct):
    id: int
    first_name: str = ""
    username: str | None = None


class Chat(Struct):
    id: int
    type: str


class File(Struct):
    file_id: str
    file_size: int = 0
    mime_type: str = ""
    file_name: str = ""


class Quoted(Struct):
    text: str = ""
    caption: str = ""


class Posted(Struct):
    message_id: int
    chat: Chat
    sender: User | None = field(default=None, name="from")
    text: str = ""
    caption: str = ""
    photo: list[File] = []  # one picture, in rising sizes
    document: File | None = None
    video: File | None = None
    video_note: File | None = None
    voice: File | None = None
    audio: File | None = None
    forward_origin: Any = None
    reply_to_message: Quoted | None = None
    quote: Quoted | None = None  # the part of it that was picked

    @property
    def replied_to(self) -> str:
        earlier = self.quote or self.reply_to_message
        return (earlier.text or earlier.caption) if earlier else ""

    @property
    def attachment(self) -> File | None:
        """Telegram keeps no name for what a camera made."""
        if self.photo:
            return replace(self.photo[-1], file_name="photo.jpg")
        if video := self.video or self.video_note:
            return replace(video, file_name=video.file_name or "video.mp4")
        return self.document


class Press(Struct):
    id: str
    sender: User = field(name="from")
    message: Posted | None = None
    data: str = ""


class Update(Struct):
    update_id: int
    message: Posted | None = None
    callback_query: Press | None = None

    @property
    def private_sender(self) -> User | None:
        acted = self.callback_query or self.message
        posted = self.callback_query.message if self.callback_query else self.message
        if acted and acted.sender and posted and posted.chat == Chat(acted.sender.id, "private"):
            return acted.sender
        return None
