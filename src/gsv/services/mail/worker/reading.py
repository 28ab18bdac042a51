"""A message or a thread as Markdown, and a message's attachments as files."""

import mimetypes
import posixpath
import re
from collections.abc import Iterator
from datetime import datetime
from email.message import MIMEPart

from msgspec.structs import asdict, replace

from gsv.base.documents import mail as documents
from gsv.protocol import mail
from gsv.protocol.errors import TooLarge
from gsv.protocol.mail_query import Term
from gsv.protocol.sizes import size_text
from gsv.services.mail.jobs import Id
from gsv.services.mail.worker import headers, invitations, listing
from gsv.services.mail.worker.mailbox import Fetched, Mailbox, Opened, gone

_MAX_BYTES = 80 * 2**20
_TEXT_CHARS = 200_000
_MOST_IN_A_THREAD = 30
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")
_FILLER = re.compile("(?:[\u00ad\u034f\u200b\u200c\ufeff][ \u00a0\u2007]*){2,}")  # newsletters pad a preview with these
_PICTURE = re.compile(r"!\[([^\]\n]{0,200})\]\([^)\n]*\)")  # its address would only tell the sender that it was read


def whole(box: Mailbox, id_: Id) -> tuple[Opened, Fetched]:
    folder = box.open_for(id_)
    if not (found := box.fetch([id_.uid], headers.SECTION)):
        raise gone(id_)
    if found[0].size > _MAX_BYTES:
        raise TooLarge(f"That message is over {size_text(_MAX_BYTES)}. Open it in a mail program.")
    if not (found := box.fetch([id_.uid], "")):
        raise gone(id_)
    return folder, found[0]


def ancestry(data: bytes) -> list[str]:
    """Returns the Message-IDs from the thread's first message to this one."""
    parsed = headers.parse(data)
    written = " ".join(headers.raw(parsed, name) for name in ("references", "in-reply-to", "message-id"))
    return [it for it in dict.fromkeys(_MESSAGE_ID.findall(written)) if "=?" not in it]


def message(box: Mailbox, id_: Id) -> mail.Message:
    folder, fetched = whole(box, id_)
    parsed, head = documents.parse(fetched.data), headers.parse(fetched.data)
    texts, attached = _parts(parsed)
    shown = [_PICTURE.sub(r"\1", documents.text_of(part)) for part in texts]
    calendars = (part for part in attached if part.get_content_type() in ("text/calendar", "application/ics"))
    shown += dict.fromkeys(invitations.described(documents.text_of(part), box.login.zone) for part in calendars)
    for part in (part for part in attached if part.get_content_type() == "message/rfc822"):
        shown.append(f"Attached message:\n\n{documents.with_headers(part.get_content())}")
    text = re.sub(r"\n\s*\n", "\n\n", _FILLER.sub("", "\n\n".join(filter(None, shown))))
    if len(text) > _TEXT_CHARS:
        text = f"{text[:_TEXT_CHARS]}\n\n[{len(text) - _TEXT_CHARS} more characters are left out.]"
    return mail.Message(
        **asdict(headers.summary(box, folder, fetched)),
        cc=headers.people(head, "cc"),
        reply_to=headers.people(head, "reply-to"),
        text=text.encode(errors="replace").decode(),
        attachments=[mail.AttachmentInfo(it.name, kind, len(it.data)) for kind, it in _files(attached)],
        is_reply=len(ancestry(fetched.data)) > 1,
    )


def thread(box: Mailbox, id_: Id) -> mail.ReadResult:
    folder, fetched = whole(box, id_)
    known = ancestry(fetched.data)
    names = ("Message-ID", "References", "In-Reply-To")
    terms = [Term(f"HEADER {name}", it) for it in dict.fromkeys(known[:1] + known[-5:]) for name in names]
    found = {headers.raw(headers.parse(fetched.data), "message-id"): headers.summary(box, folder, fetched)}
    for name in dict.fromkeys([folder.name, *listing.ordinary_folders(box)]) if terms else ():
        opened = box.open(name)
        for it in box.fetch(box.search([terms, [Term("UNDRAFT")]]), headers.SECTION):
            summary = headers.summary(box, opened, it)
            found.setdefault(headers.raw(headers.parse(it.data), "message-id") or summary.id, summary)
    in_order = sorted(found.values(), key=lambda it: datetime.fromisoformat(it.date))
    messages: list[mail.Message] = []
    for summary in in_order[-_MOST_IN_A_THREAD:]:
        each = message(box, Id.parse(summary.id))
        messages.append(replace(each, text=_without_repeats(each.text, " ".join(it.text for it in messages))))
    return mail.ReadResult(messages, len(in_order) - len(messages))


def _without_repeats(text: str, earlier: str) -> str:
    """Drops the quotation at the end, if it repeats what the thread has shown."""
    lines = text.split("\n")
    own = max((number for number, line in enumerate(lines, 1) if line.strip() and line[0] != ">"), default=0)
    quoted = set(re.findall(r"\w+", " ".join(lines[own:])))
    if not own or not quoted or len(quoted & set(re.findall(r"\w+", earlier))) < 0.9 * len(quoted):
        return text
    return "\n".join([*lines[:own], "> […]"])


def attachments(box: Mailbox, id_: Id) -> mail.AttachmentsResult:
    attached = _parts(documents.parse(whole(box, id_)[1].data))[1]
    return mail.AttachmentsResult([file for _, file in _files(attached)])


def _parts(parsed: MIMEPart) -> tuple[list[MIMEPart], list[MIMEPart]]:
    """Returns the texts and the attachments. Some programs split the text around a picture."""
    body = documents.body_of(parsed)
    rest = documents.attached(parsed, body)
    more = [it for it in rest if _is_text(it) and not it.get_filename() and not it.is_attachment()]
    return [*([] if body is None else [body]), *more], [it for it in rest if it not in more]


def _is_text(part: MIMEPart) -> bool:
    is_broken = part.get_content_maintype() == "multipart"  # its boundary was never found
    return is_broken or part.get_content_type() in ("text/plain", "text/html")


def _files(parts: list[MIMEPart]) -> Iterator[tuple[str, mail.File]]:
    taken: set[str] = set()
    for part in parts:
        kind = part.get_content_type()
        given = re.split(r"[/\\]", headers.line(part.get_filename() or ""))[-1].lstrip(".-~ ")
        stem, suffix = posixpath.splitext(given or f"attachment{mimetypes.guess_extension(kind) or ''}")
        stem, suffix = stem.encode()[:150].decode(errors="ignore"), suffix[:10]
        name, number = stem + suffix, 1
        while name.lower() in taken:
            name = f"{stem}-{(number := number + 1)}{suffix}"
        taken.add(name.lower())
        data = part.get_content().as_bytes() if kind == "message/rfc822" else documents.payload(part)
        yield headers.line(kind), mail.File(name, data)
