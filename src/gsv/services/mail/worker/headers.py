"""Headers as real senders write them: encoded or raw, in any charset, and often broken."""

from contextlib import suppress
from datetime import UTC, datetime
from email import policy
from email.message import Message
from email.parser import BytesHeaderParser
from email.utils import getaddresses, parsedate_to_datetime
from zoneinfo import ZoneInfo

from gsv.base.documents.mail import decoded
from gsv.protocol import mail
from gsv.services.mail.jobs import Id
from gsv.services.mail.worker.mailbox import Fetched, Mailbox, Opened

SECTION = "HEADER.FIELDS (FROM TO SUBJECT DATE MESSAGE-ID CONTENT-TYPE)"

_RAW_CHARS, _SHOWN_CHARS = 20_000, 500
_FLAGS = ("flagged", "answered", "draft")
_DAY_SECONDS = 86_400


def parse(data: bytes) -> Message:
    return BytesHeaderParser(policy=policy.compat32).parsebytes(data.lstrip(b"\xef\xbb\xbf"))


def raw(headers: Message, name: str) -> str:
    values = (value for key, value in headers.raw_items() if key.lower() == name)
    data = next(values, "")[:_RAW_CHARS].encode("ascii", "surrogateescape")
    with suppress(UnicodeDecodeError):
        return " ".join(data.decode().split())
    return " ".join(decoded(data, headers.get_content_charset()).split())


def line(encoded: str) -> str:
    text = str(policy.default.header_factory("subject", encoded)) if "=?" in encoded else encoded
    return " ".join("".join(it if it.isprintable() or it == "\u200d" else " " for it in text).split())[:_SHOWN_CHARS]


def addresses(headers: Message, name: str) -> list[tuple[str, str]]:
    """Names are decoded after the split, so that none can pose as an address."""
    return [(line(person), address) for person, address in getaddresses([raw(headers, name)]) if "@" in address]


def people(headers: Message, name: str) -> str:
    found = [f"{_name(person)} <{address}>" if person else address for person, address in addresses(headers, name)]
    return ", ".join(found)[: 4 * _SHOWN_CHARS] or line(raw(headers, name))


def _name(person: str) -> str:
    return '"' + person.replace('"', "'") + '"' if set(person) & set('<>@,;"') else person


def summary(box: Mailbox, folder: Opened, it: Fetched) -> mail.Summary:
    headers = parse(it.data)
    return mail.Summary(
        str(Id(box.login.account.name, folder.tag, it.uid)),
        people(headers, "from"),
        people(headers, "to"),
        line(raw(headers, "subject")),
        _date(raw(headers, "date"), it.arrived).astimezone(ZoneInfo(box.login.zone)).isoformat(),
        folder.name,
        [*(() if "\\seen" in it.flags else ("unread",)), *(flag for flag in _FLAGS if f"\\{flag}" in it.flags)],
    )


def _date(written: str, arrived: int) -> datetime:
    """The time of arrival stands in for a date that is unreadable or impossible."""
    with suppress(ValueError, OverflowError):
        sent = parsedate_to_datetime(written)
        sent = sent if sent.tzinfo else sent.replace(tzinfo=UTC)
        if _DAY_SECONDS < sent.timestamp() < arrived + 366 * _DAY_SECONDS:
            return sent
    return datetime.fromtimestamp(arrived, UTC)
