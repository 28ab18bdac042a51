"""One IMAP connection: its folders, searches and fetches. A folder is opened read-only unless it must change."""

import hashlib
import imaplib
import re
import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from imap_tools.errors import MailboxFolderSelectError, MailboxLoginError
from imap_tools.folder import FolderInfo
from imap_tools.mailbox import BaseMailBox

from gsv.protocol import mail
from gsv.protocol.catalog import nearest
from gsv.protocol.errors import NotFound
from gsv.protocol.mail_query import Term
from gsv.protocol.remedies import Remedy, see
from gsv.services.mail.jobs import Id, Login, Server
from gsv.services.mail.worker import connecting

INBOX = "INBOX"
# The first name is the one that a missing folder gets. The others serve where a server marks no folder's role.
ROLES = {
    "inbox": (INBOX,),
    "sent": ("Sent", "Sent Items", "Sent Messages", "Sent Mail"),
    "drafts": ("Drafts", "Draft"),
    "trash": ("Trash", "Deleted Items", "Deleted Messages", "Deleted", "Bin"),
    "junk": ("Junk", "Spam", "Junk E-mail", "Bulk Mail", "Bulk"),
    "archive": ("Archive", "Archives", "All Mail"),
}
_ROLE_OF_NAME = {name.lower(): role for role, names in ROLES.items() for name in names}
_ROLE_OF_FLAG = {f"\\{role}": role for role in ROLES}
_EMPTIED = ("trash", "junk")
_AT_ONCE = 500


class Fetched(NamedTuple):
    uid: int
    flags: set[str]
    arrived: int  # seconds
    size: int
    data: bytes


class Opened(NamedTuple):
    name: str
    validity: int
    length: int

    @property
    def tag(self) -> str:
        return hashlib.sha256(f"{self.validity} {self.name}".encode()).hexdigest()[:6]


class _Client(imaplib.IMAP4):
    def __init__(self, server: Server) -> None:
        self._server = server
        super().__init__(server.host, server.port)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        connection = connecting.connect(self._server)
        connection.settimeout(connecting.TIMEOUT_SECONDS)
        if self._server.has_tls:
            return ssl.create_default_context().wrap_socket(connection, server_hostname=self._server.host)
        return connection


class _Box(BaseMailBox):
    def __init__(self, server: Server) -> None:
        self._server = server
        super().__init__()

    def _get_mailbox_client(self) -> imaplib.IMAP4:
        client = _Client(self._server)
        if connecting.needs_starttls(self._server):
            if "STARTTLS" not in client.capabilities:
                raise connecting.no_tls(self._server)
            client.starttls(ssl.create_default_context())
        return client


class Mailbox:
    def __init__(self, login: Login) -> None:
        self.login, self.tools = login, _Box(login.imap)
        self._client, self._names_by_tag = self.tools.client, dict[str, str]()
        user, password = login.account.user, login.password
        try:
            (self.tools.login if (user + password).isascii() else self.tools.login_utf8)(user, password, None)
        except (MailboxLoginError, imaplib.IMAP4.error) as error:
            said = _words(error.command_result[1]) if isinstance(error, MailboxLoginError) else str(error)
            raise connecting.refused_login(login, login.imap, said) from error
        self.capabilities = _words(_ok(self._client.capability())).upper().split()  # more are named after a login

    def is_alive(self) -> bool:
        try:
            return self._client.noop()[0] == "OK"
        except (OSError, imaplib.IMAP4.error):
            return False

    def close(self) -> None:
        with suppress(OSError):  # it is closed already
            self._client.shutdown()

    def folders(self) -> list[mail.Folder]:
        """Returns the inbox first. A role goes to one folder, by preference the one that the server marks."""
        listed = self._listed()
        holders: dict[str | None, str] = {}
        for it in listed:
            for flag in it.flags:
                holders.setdefault(_ROLE_OF_FLAG.get(flag.lower()), it.name)
        for name in self.marked("\\all", listed):  # Gmail has no other archive
            holders.setdefault("archive", name)
        for it in listed:
            holders.setdefault(_ROLE_OF_NAME.get(it.name.removeprefix(f"{INBOX}{it.delim}").lower()), it.name)
        roles = {name: role for role, name in holders.items() if role}
        found = (mail.Folder(self.login.account.name, it.name, roles.get(it.name)) for it in listed)
        return sorted(found, key=lambda it: (it.role != "inbox", it.name.lower()))

    def _listed(self) -> list[FolderInfo]:
        return [it for it in self.tools.folder.list() if "\\noselect" not in map(str.lower, it.flags)]

    def marked(self, flag: str, listed: list[FolderInfo] | None = None) -> list[str]:
        return [it.name for it in listed or self._listed() if flag in map(str.lower, it.flags)]

    def emptied(self, names: list[str]) -> set[str]:
        """Returns those that a server or a mail program may empty: any Trash or Junk, and the folders in one."""
        listed = self._listed()
        marked = {name for role in _EMPTIED for name in self.marked(f"\\{role}", listed)}
        between = next((it.delim for it in listed if len(it.delim) == 1), "/")

        def is_emptied(name: str) -> bool:
            above, _, last = name.rpartition(between)
            return name in marked or _ROLE_OF_NAME.get(last.lower()) in _EMPTIED or bool(above and is_emptied(above))

        return set(filter(is_emptied, names))

    def labelled(self) -> str | None:
        """Gmail keeps each message once, in the folder that this returns. Its other folders are labels."""
        return next(iter(self.marked("\\all")), None) if "X-GM-EXT-1" in self.capabilities else None

    def folder(self, typed: str, *, may_be_new: bool = False) -> mail.Folder:
        """Finds a folder by name or role. One with a role need not exist yet."""
        wanted, folders = typed.strip().lower(), self.folders()
        role = _ROLE_OF_NAME.get(wanted)
        by_role = [it for it in folders if role and it.role == role]
        by_name = [it for it in folders if it.name == typed] or [it for it in folders if it.name.lower() == wanted]
        if found := (by_role + by_name if typed in ROLES else by_name + by_role):
            return found[0]
        if role or (may_be_new and wanted and typed.isprintable()):
            return mail.Folder(self.login.account.name, ROLES[role][0] if role else typed.strip(), role)
        guess = nearest(typed, (it.name for it in folders))
        raise NotFound(f"{self.login.account.name} has no folder {typed!r}.{guess}", remedy=see("mail folders"))

    def has(self, name: str) -> bool:
        return any(it.name == name for it in self.folders())

    def make(self, name: str) -> None:
        if not self.has(name):
            self.tools.folder.create(name)
            self.tools.folder.subscribe(name, True)

    def open(self, name: str, *, to_change: bool = False) -> Opened:
        count = int(self.tools.folder.set(name, readonly=not to_change)[1][-1])
        opened = Opened(name, int(self._client.response("UIDVALIDITY")[1][-1]), count)
        self._names_by_tag[opened.tag] = name
        return opened

    def open_for(self, id_: Id, *, to_change: bool = False) -> Opened:
        for name in self._places_of(id_):
            with suppress(MailboxFolderSelectError):  # it was removed, or is not ours to open
                if (opened := self.open(name, to_change=to_change)).tag == id_.folder:
                    return opened
        raise gone(id_)

    def _places_of(self, id_: Id) -> Iterator[str]:
        yield self._names_by_tag.get(id_.folder, INBOX)
        yield from (it.name for it in self.folders())

    def search(self, choices: list[list[Term]], within: str = "ALL") -> list[int]:
        """Returns the UIDs in the open folder, oldest first. IMAP takes other text than ASCII only as a literal."""
        plain = [choice for choice in choices if all((term.text or "").isascii() for term in choice)]
        keys = ["OR " * (len(choice) - 1) + " ".join(map(_key, choice)) for choice in plain]
        found = self._uids(within, "UNDELETED", *keys)
        for choice in (choice for choice in choices if choice not in plain):
            found &= {uid for term in choice for uid in self._matching(term, within)} if found else found
        return sorted(found)

    def _matching(self, term: Term, within: str) -> set[int]:
        self._client.literal = term.text and term.text.encode()  # type: ignore[assignment]
        return self._uids("CHARSET", "UTF-8", within, term.key)

    def _uids(self, *keys: str) -> set[int]:
        return set(map(int, _words(self.uid("SEARCH", *keys)).split()))

    def uid(self, command: str, *arguments: Any) -> list[Any]:
        return _ok(self._client.uid(command, *arguments))

    def fetch(self, uids: list[int], section: str) -> list[Fetched]:
        """Returns those that are still there, oldest first."""
        batches = (uids[at : at + _AT_ONCE] for at in range(0, len(uids), _AT_ONCE))
        return sorted(it for batch in batches for it in _fetched(self.uid("FETCH", uid_set(batch), _items(section))))

    def fetch_last(self, opened: Opened, count: int, section: str) -> list[Fetched]:
        """Goes by position, so the size of the folder does not matter."""
        if not opened.length:
            return []
        return sorted(_fetched(_ok(self._client.fetch(f"{max(1, opened.length - count + 1)}:*", _items(section)))))

    def append(self, name: str, flags: str, data: bytes) -> None:
        self.make(name)
        self.tools.append(data, name, flag_set=flags.split())


def gone(id_: Id) -> NotFound:
    remedy = Remedy("A message gets a new id when it moves: find it with `mail search`.")
    return NotFound(f"There is no message {id_}.", remedy=remedy)


def uid_set(uids: Iterable[int]) -> str:
    return ",".join(map(str, uids))


def _ok(reply: tuple[str, list[Any]]) -> list[Any]:
    if reply[0] != "OK":
        raise imaplib.IMAP4.error(_words(reply[1]))
    return reply[1]


def _words(lines: list[Any]) -> str:
    return b" ".join(line for line in lines if isinstance(line, bytes)).decode(errors="replace")


def _key(term: Term) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", term.text or "")
    return term.key if term.text is None else f'{term.key} "{escaped}"'


def _items(section: str) -> str:
    return f"(UID FLAGS INTERNALDATE RFC822.SIZE BODY.PEEK[{section}])"  # PEEK leaves the message unread


def _fetched(lines: list[Any]) -> Iterator[Fetched]:
    """A server may put any item before or after the text, and lines about other messages in between."""
    for line, following in zip(lines, [*lines[1:], b""], strict=True):
        if isinstance(line, tuple):
            facts = line[0] + (following if isinstance(following, bytes) else b"")
            uid, size = (re.search(rb"[( ]%b (\d+)" % name, facts) for name in (rb"UID", rb"RFC822\.SIZE"))
            arrived = imaplib.Internaldate2tuple(facts)
            flags = {flag.decode(errors="replace").lower() for flag in imaplib.ParseFlags(facts)}
            if uid and size:
                yield Fetched(int(uid[1]), flags, int(time.mktime(arrived)) if arrived else 0, int(size[1]), line[1])
