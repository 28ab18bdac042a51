"""Syscalls for a person's mail, over IMAP and SMTP."""

from typing import Annotated

from msgspec import Meta, field

from gsv.protocol.calls import Arguments, Call, Label, Record, Result
from gsv.protocol.remedies import Problem

MAX_ATTACHED_BYTES = 25 * 2**20
MAX_RECIPIENTS = 50
DEFAULT_LIMIT = 20

Line = Annotated[str, Meta(max_length=1000)]
Addresses = Annotated[list[Line], Meta(max_length=MAX_RECIPIENTS)]  # each may hold several, with commas between
Ids = Annotated[list[Label], Meta(min_length=1, max_length=200)]


class AccountInfo(Record):
    name: str
    address: str
    display_name: str
    user: str
    imap: str
    smtp: str


class AccountResult(Result):
    account: AccountInfo


class Add(Call[AccountResult]):
    """Add an account, once both servers have accepted the password. The large providers' servers are known."""

    syscall = "mail.account.add"
    name: Label
    address: Label
    password: Line
    imap: Label | None = None
    smtp: Label | None = None
    user: Label | None = None  # by default, the address
    display_name: Label = ""
    replace: bool = False


class AccountsResult(Result):
    accounts: list[AccountInfo]


class Accounts(Call[AccountsResult]):
    """List the caller's mail accounts, without their passwords. The first is the one that sends by default."""

    syscall = "mail.account.list"


class Check(Call[AccountResult]):
    """Log in to both of an account's servers. It sends nothing."""

    syscall = "mail.account.test"
    name: Label


class Remove(Call[Result]):
    """Forget an account and its password. Its mail stays on the server."""

    syscall = "mail.account.remove"
    name: Label


class Folder(Record):
    account: str
    name: str
    role: str | None  # inbox, sent, drafts, trash, junk or archive


class FoldersResult(Result):
    folders: list[Folder]


class Folders(Call[FoldersResult]):
    """List the folders of one account, or of all."""

    syscall = "mail.folders"
    account: Label | None = None


class Summary(Record):
    id: str  # it changes when the message is moved
    sender: str = field(name="from")
    to: str
    subject: str
    date: str  # ISO 8601, in the person's time zone
    folder: str
    flags: list[str]  # unread, flagged, answered and draft


class ListResult(Result):
    messages: list[Summary]
    total: int
    problems: list[Problem] = []  # of the accounts that did not answer, if another did


class List(Call[ListResult]):
    """List messages, newest first. `query` has words and terms such as `from:ann is:unread in:sent`."""

    syscall = "mail.list"
    query: Line = ""
    limit: Annotated[int, Meta(ge=1, le=500)] = DEFAULT_LIMIT
    offset: Annotated[int, Meta(ge=0, le=5000)] = 0
    everywhere: bool = False  # without `in:`, look in every folder but Trash and Junk, and not only in the inbox


class AttachmentInfo(Record):
    name: str
    type: str
    size: int


class Message(Summary):
    cc: str
    reply_to: str
    text: str  # Markdown
    attachments: list[AttachmentInfo]
    is_reply: bool


class ReadResult(Result):
    messages: list[Message]  # oldest first
    left_out: int = 0  # of a long thread's earliest


class Read(Call[ReadResult]):
    """Read a message, or its whole thread. It stays unread."""

    syscall = "mail.read"
    id: Label
    thread: bool = False


class File(Arguments):
    bulk = ("data",)
    name: Label
    data: bytes = b""


class AttachmentsResult(Result):
    bulk = ("files",)
    files: list[File]


class Attachments(Call[AttachmentsResult]):
    """Fetch a message's attachments. Their names are safe to use as file names, and differ from each other."""

    syscall = "mail.attachments"
    id: Label


class Letter(Arguments):
    """A message to write."""

    bulk = ("attachments",)
    to: Addresses = []
    cc: Addresses = []
    bcc: Addresses = []
    subject: Line = ""
    text: Annotated[str, Meta(max_length=100_000)] = ""
    attachments: Annotated[list[File], Meta(max_length=50)] = []
    account: Label | None = None
    reply: Label | None = None  # the id of the message that it answers, which gives the recipient and the subject
    reply_all: bool = False
    forward: Label | None = None  # the id of a message to attach


class SendResult(Result):
    message_id: str
    recipients: list[str]
    warning: str | None = None  # it was sent, but this went wrong afterwards


class Send(Call[SendResult], Letter):
    """Send a message, at most once, and put a copy in Sent. An agent needs consent for every recipient."""

    syscall = "mail.send"


class DraftResult(Result):
    folder: str


class Draft(Call[DraftResult], Letter):
    """Put a message in Drafts, for the person to send from their mail program."""

    syscall = "mail.draft"


class ChangeResult(Result):
    count: int


class Move(Call[ChangeResult]):
    """Move messages to a folder, given by name or role. An agent asks before it moves any to Trash or Junk."""

    syscall = "mail.move"
    ids: Ids
    folder: Label
    create: bool = False  # make the folder if there is none


class Flag(Call[ChangeResult]):
    """Mark messages as read or unread, and flag or unflag them."""

    syscall = "mail.flag"
    ids: Ids
    read: bool | None = None
    flagged: bool | None = None
