"""What the kernel and an adapter say to each other. A chat is named by the id of its person on the platform."""

import asyncio
from abc import ABC, abstractmethod
from typing import Literal

from msgspec import Struct

from gsv.server.channels.adapters.parts import Part, Styled

MAX_DOWNLOAD_BYTES = 20 * 2**20
TOO_LARGE = "A bot takes no file above 20 MB. Send a smaller one."
COMMANDS = {
    "stop": "End the current run",
    "new": "Archive the conversation and start another",
    "help": "Explain this bot",
}


class Credentials(Struct, frozen=True):
    token: str
    app_token: str  # only Slack has a second token
    endpoint: str


class Identity(Struct, frozen=True):
    id: str
    username: str
    url: str  # where a person finds the bot


class User(Struct, frozen=True, omit_defaults=True):
    id: str
    username: str | None = None
    name: str = ""


class File(Struct, frozen=True, omit_defaults=True):
    handle: str  # what its adapter downloads it by
    name: str
    mime_type: str = ""
    size: int = 0
    kind: Literal["file", "audio", "voice"] = "file"


class Press(Struct, frozen=True):
    data: str  # of the button
    message_id: str
    id: str = ""


class Incoming(Struct, frozen=True, omit_defaults=True):
    """A message or a press in a private chat with the bot. Adapters pass on nothing from any other place."""

    user: User
    text: str = ""
    files: list[File] = []
    forwarded: str | None = None  # words that someone else may have written
    replied_to: str = ""
    press: Press | None = None
    position: int | None = None  # it rises within a chat, and tells a repeat from a new message
    sent_at: float = 0  # in seconds, by the platform's clock
    album: str | None = None
    may_be_cut: bool = False  # it is so long that the person's app may have sent the rest apart
    comment_follows: bool = False  # it is a forward, and the platform sends what was typed with it afterwards
    wait_seconds: float = 0  # how long another part of it may take to arrive

    @property
    def command(self) -> str | None:
        match self.text[:100].lower().split():
            case ["/start", *_]:
                return "help"
            case [word] if word[0] == "/" and word[1:] in COMMANDS and not self.files:
                return word[1:]
        return None


class Batch(Struct, frozen=True):
    received: list[Incoming]
    offset: int | None = None  # to be stored with them, and given to the next `receive`


class Adapter(ABC):
    """Its methods raise `NotTaken`. What it sends mentions nobody, and makes the platform fetch no link."""

    @abstractmethod
    def __init__(self, credentials: Credentials, proxy: str | None) -> None: ...

    @abstractmethod
    async def identify(self) -> Identity:
        """Checks the tokens."""

    @abstractmethod
    async def receive(self, offset: int | None, positions: dict[str, int]) -> Batch:
        """Waits for news. The last batch is stored by now, and `positions` has each linked chat's newest message."""

    @abstractmethod
    def split(self, pieces: list[Styled]) -> list[Part]: ...

    @abstractmethod
    async def send(self, chat: str, part: Part) -> str:
        """Returns the message's id."""

    @abstractmethod
    async def edit(self, chat: str, message_id: str, part: Part) -> None: ...

    @abstractmethod
    async def delete(self, chat: str, message_id: str) -> None: ...

    @abstractmethod
    async def upload(self, chat: str, name: str, data: bytes, is_picture: bool) -> None: ...

    @abstractmethod
    async def download(self, file: File) -> bytes: ...

    @abstractmethod
    async def show_typing(self, chat: str) -> bool:
        """Returns False if the platform gives a bot no way to."""

    @abstractmethod
    async def end_press(self, chat: str, press: Press) -> None:
        """Takes the buttons away."""


class Request(Struct):
    id: int
    method: str
    arguments: list[object]


class Failure(Struct):
    message: str
    is_final: bool = False
    wait_seconds: int = 0


class Reply(Struct):
    id: int
    result: object = None
    failure: Failure | None = None


def write_frame(writer: asyncio.StreamWriter, body: bytes) -> None:
    writer.writelines((len(body).to_bytes(4), body))


async def read_frame(reader: asyncio.StreamReader) -> bytes | None:
    """Returns None once the other side has gone."""
    try:
        return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
    except (asyncio.IncompleteReadError, ConnectionError):
        return None
