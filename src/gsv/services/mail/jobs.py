"""What the kernel asks of an account's child, and what comes back."""

import re
from typing import NamedTuple

from msgspec import Struct

from gsv.protocol import mail
from gsv.protocol.errors import Invalid
from gsv.protocol.mail_query import Query
from gsv.protocol.remedies import see


class Id(NamedTuple):
    account: str
    folder: str  # a hash of its name and its UIDVALIDITY, so that an old id never names another message
    uid: int

    def __str__(self) -> str:
        return f"{self.account}-{self.folder}-{self.uid}"

    @classmethod
    def parse(cls, typed: str) -> "Id":
        if not (found := re.fullmatch(r"([a-z0-9_-]+)-([0-9a-f]{6})-([1-9][0-9]{0,9})", typed.strip().lower())):
            raise Invalid(f"{typed!r} is not a message's id, such as home-3f2a9c-12.", remedy=see("mail list"))
        return cls(found[1], found[2], int(found[3]))


class Server(Struct, frozen=True):
    host: str
    port: int
    has_tls: bool  # from the first byte; otherwise STARTTLS must follow, except on loopback
    addresses: list[str]  # those that the account may reach


class Login(Struct, frozen=True):
    account: mail.AccountInfo
    password: str
    imap: Server
    zone: str


class Cursor(Struct, frozen=True):
    """How far a watch has come in a folder."""

    validity: int
    next_uid: int
    latest: int  # when the newest message arrived, in seconds by the server's clock
    known: list[str]  # the fingerprints of the latest messages
    renumbered_below: int = 0  # a message below this UID may be an old one, and is new only if it arrived ...
    renumbered_since: int = 0  # ... at this time or later


class _Job(Struct, tag=True):
    pass


class Check(_Job):
    smtp: Server


class ListFolders(_Job):
    pass


class List(_Job):
    query: Query
    limit: int
    everywhere: bool


class Read(_Job):
    id: Id
    thread: bool


class Attachments(_Job):
    id: Id


class Compose(_Job):
    letter: mail.Letter
    original: Id | None


class Composed(Struct):
    data: bytes  # without Bcc
    message_id: str
    to: list[str]  # bare addresses
    cc: list[str]
    bcc: list[str]
    subject: str
    attachments: list[mail.AttachmentInfo]
    names: list[str]  # those that the writer gave the recipients
    original: str  # the subject and the sender of what it answers or forwards

    @property
    def recipients(self) -> list[str]:
        return list(dict.fromkeys([*self.to, *self.cc, *self.bcc]))


class Send(_Job):
    smtp: Server
    message: Composed
    answers: Id | None


class Draft(_Job):
    message: Composed


class PlanMove(_Job):
    ids: list[Id]
    folder: str
    create: bool


class MovePlan(Struct):
    folder: mail.Folder
    messages: list[mail.Summary]
    is_emptied: bool  # what lies in that folder is soon deleted for good


class Move(_Job):
    ids: list[Id]
    folder: str


class Flag(_Job):
    ids: list[Id]
    read: bool | None
    flagged: bool | None


class Poll(_Job):
    query: Query
    cursor: Cursor | None  # None asks only where the folder ends now


class Polled(Struct):
    cursor: Cursor
    matches: list[mail.Summary]


Job = Check | ListFolders | List | Read | Attachments | Compose | Send | Draft | PlanMove | Move | Flag | Poll


class Request(Struct):
    login: Login
    job: Job
