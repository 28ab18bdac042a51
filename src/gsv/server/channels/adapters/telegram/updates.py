"""The fields of an update that gsv reads. Whatever else Telegram adds cannot make one unreadable."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from gsv.server.channels.adapters import interface
from gsv.server.channels.adapters.interface import Incoming
from gsv.server.channels.adapters.telegram import rich_text

_CUT_CHARS = 2000  # Telegram's apps cut a long text at a gap in the second half of 4,096 characters
_NEXT_PART_SECONDS = 1
_FORWARD_SECONDS = 0.2  # a comment on a forwarded message is sent just ahead of it, with no sign that it is one
# Telegram keeps no name for what a camera made.
_NAMES = {"photo": "photo.jpg", "video": "video.mp4", "video_note": "video.mp4", "audio": "audio"}
_KINDS: dict[str, Literal["audio", "voice"]] = {"audio": "audio", "voice": "voice", "voice_note": "voice"}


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


class Entity(Struct):
    offset: int
    length: int
    url: str | None = None


class Rich(Struct):
    blocks: list[dict[str, Any]] = []


class Written(Struct, kw_only=True):
    text: str = ""
    caption: str = ""
    entities: list[Entity] = []
    caption_entities: list[Entity] = []
    rich_message: Rich = field(default_factory=Rich)

    @property
    def words(self) -> str:
        """A link's address follows its label."""
        units = (self.text or self.caption).encode("utf-16-le")
        links = [(2 * (it.offset + it.length), it.url) for it in self.entities or self.caption_entities if it.url]
        for end, url in sorted(links, reverse=True):
            units = units[:end] + f" ({url})".encode("utf-16-le") + units[end:]
        return rich_text.markdown(self.rich_message.blocks) or units.decode("utf-16-le", "replace")


class Posted(Written):
    message_id: int
    chat: Chat
    date: int = 0
    sender: User | None = field(default=None, name="from")
    media_group_id: str | None = None
    photo: list[File] = []  # one picture, in rising sizes
    document: File | None = None
    video: File | None = None
    video_note: File | None = None
    voice: File | None = None
    audio: File | None = None
    forward_origin: Any = None
    reply_to_message: Written | None = None
    quote: Written | None = None  # the part of it that was picked

    def files(self) -> Iterator[interface.File]:
        found = [("photo", size) for size in self.photo[-1:]]
        found += [(kind, getattr(self, kind)) for kind in ("document", "video", "video_note", "voice", "audio")]
        found += [(kind, msgspec.convert(it, File)) for kind, it in rich_text.media(self.rich_message.blocks)]
        for kind, file in found:
            if file:
                name = file.file_name or _NAMES.get(kind, "file")
                yield interface.File(file.file_id, name, file.mime_type, file.file_size, _KINDS.get(kind, "file"))


class Press(Struct):
    id: str
    sender: User = field(name="from")
    message: Posted | None = None
    data: str = ""


class Update(Struct):
    update_id: int
    message: Posted | None = None
    callback_query: Press | None = None

    def incoming(self) -> Incoming | None:
        """Returns None unless it comes from a private chat."""
        press = self.callback_query
        acted, posted = press or self.message, press.message if press else self.message
        if not (acted and acted.sender and posted and posted.chat == Chat(acted.sender.id, "private")):
            return None
        user = interface.User(str(acted.sender.id), acted.sender.username, acted.sender.first_name)
        if press:
            return Incoming(user, press=interface.Press(press.data, str(posted.message_id), press.id))
        earlier, may_be_cut = posted.quote or posted.reply_to_message, len(posted.text) >= _CUT_CHARS
        has_more = posted.media_group_id or posted.forward_origin or may_be_cut
        return Incoming(
            user,
            "" if posted.forward_origin else posted.words,
            list(posted.files()),
            posted.words if posted.forward_origin else None,
            earlier.words if earlier else "",
            sent_at=posted.date,
            album=posted.media_group_id,
            may_be_cut=may_be_cut,
            wait_seconds=_NEXT_PART_SECONDS if has_more else _FORWARD_SECONDS if posted.text else 0,
        )
