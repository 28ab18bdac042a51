"""Builds a message. Every header comes from a checked value, so no text can add one."""

import mimetypes
import re
from contextlib import suppress
from datetime import datetime
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage, Message
from email.utils import make_msgid
from zoneinfo import ZoneInfo

from gsv.protocol import mail
from gsv.protocol.errors import Invalid
from gsv.protocol.mail_addresses import bare_address, named_addresses
from gsv.protocol.phrases import quoted
from gsv.services.mail.jobs import Composed, Id
from gsv.services.mail.worker import headers, reading
from gsv.services.mail.worker.mailbox import Mailbox

_POLICY = policy.SMTP.clone(cte_type="7bit")
_MOST_REFERENCES = 20
_NAME_CHARS = 500  # so that a question can show each whole

_People = dict[str, str]  # names by address


def compose(box: Mailbox, letter: mail.Letter, original_id: Id | None) -> Composed:
    account = box.login.account
    to, cc, bcc = (_typed(each) for each in (letter.to, letter.cc, letter.bcc))
    names = [person for people in (to, cc) for person in people.values() if person]
    if any(len(name) > _NAME_CHARS for name in (*names, *(file.name for file in letter.attachments))):
        raise Invalid(f"The name of a recipient or an attachment can have {_NAME_CHARS} characters.")
    subject = _one_line(letter.subject, "The subject")
    original = reading.whole(box, original_id)[1].data if original_id else b""
    head = headers.parse(original)
    old_subject = _inert(headers.line(headers.raw(head, "subject")))
    if letter.reply:
        to, cc = _answering(head, account.address, to, cc, everyone=letter.reply_all)
        subject = subject or (old_subject if re.match("(?i)re:", old_subject) else f"Re: {old_subject}".strip())
    elif letter.forward:
        subject = subject or f"Fwd: {old_subject}".strip()
    if len({*to, *cc, *bcc}) > mail.MAX_RECIPIENTS:
        raise Invalid(f"A message can have {mail.MAX_RECIPIENTS} recipients.")

    message = EmailMessage(_POLICY)
    message["From"] = Address(_inert(account.display_name), addr_spec=account.address)
    for name, people in (("To", to), ("Cc", cc)):
        if people:
            message[name] = [_address(person, address) for address, person in people.items()]
    message["Subject"] = subject
    message["Date"] = datetime.now(ZoneInfo(box.login.zone))
    message.set_content(letter.text)
    attached = [_attach(message, file) for file in letter.attachments]
    if letter.forward:
        # Its bytes go unchanged. An attached message cannot be in base64, so one with 8-bit text goes as a file.
        kind = ("message", "rfc822", "7bit") if original.isascii() else ("application", "octet-stream", "base64")
        message.add_attachment(original, maintype=kind[0], subtype=kind[1], cte=kind[2], filename="forwarded.eml")
        attached.append(mail.AttachmentInfo(f"the whole mail: {old_subject}", "message/rfc822", len(original)))
    message_id = make_msgid(domain=account.address.partition("@")[2])
    thread = reading.ancestry(original) if letter.reply else []
    data, about = _ids(message_id, thread) + message.as_bytes(), f"{quoted(old_subject)} from {_sender(head)}"
    return Composed(data, message_id, [*to], [*cc], [*bcc], subject, attached, names, about)


def _sender(head: Message) -> str:
    """A name could pose as an address, so it is left out."""
    return ", ".join(_written(head, "from")) or "an unknown sender"


def _ids(message_id: str, thread: list[str]) -> bytes:
    """These are written by hand, since the library would encode a long one, and so break the thread."""
    lines = [f"Message-ID: {message_id}"]
    if thread:
        references = dict.fromkeys(thread[:1] + thread[-_MOST_REFERENCES:])
        lines += [f"In-Reply-To: {thread[-1]}", "References: " + "\r\n ".join(references)]
    return "".join(f"{line}\r\n" for line in lines).encode("ascii")


def _inert(text: str) -> str:
    """The library would decode an encoded word, which can hold a line break or text that nobody was shown."""
    return text.replace("=?", "= ?")


def _one_line(text: str, what: str) -> str:
    if len(text.strip().splitlines()) > 1 or re.search(r"[\x00-\x08\x0e-\x1f\x7f]", text):
        raise Invalid(f"{what} must be one line of text.")
    return _inert(text.strip())


def _address(person: str, address: str) -> Address:
    """A name that must be encoded or folded loses its punctuation, which could come out as another address."""
    is_safe = person.isascii() and len(person) < 40
    local, _, domain = address.partition("@")
    return Address(_inert(person if is_safe else re.sub(r'[][()<>@,:;"\\]', "", person)), local, domain)


def _typed(lists: list[str]) -> _People:
    return {address: person for typed in lists for person, address in named_addresses(typed)}


def _written(head: Message, name: str) -> _People:
    found = {}
    for person, address in headers.addresses(head, name):
        with suppress(Invalid):  # nothing can be sent there, and the result names those who do get it
            found[bare_address(address)] = person
    return found


def _answering(head: Message, own: str, to: _People, cc: _People, *, everyone: bool) -> tuple[_People, _People]:
    """An answer to one's own message goes to those who got it."""
    was_to = _written(head, "to")
    to = to or (was_to if own in _written(head, "from") else _written(head, "reply-to") or _written(head, "from"))
    others = was_to | _written(head, "cc") if everyone else {}
    return to, {address: person for address, person in others.items() if address not in (own, *to)} | cc


def _attach(message: EmailMessage, file: mail.File) -> mail.AttachmentInfo:
    name = _one_line(file.name, "An attachment's name")
    kind, packing = mimetypes.guess_type(name)
    if kind is None or packing or kind.startswith(("message/", "multipart/")):  # those two cannot be in base64
        kind = "application/octet-stream"
    maintype, _, subtype = kind.partition("/")
    params = {}
    if maintype == "text":
        with suppress(UnicodeDecodeError):  # then the reader must guess its charset
            file.data.decode()
            params["charset"] = "utf-8"
    message.add_attachment(file.data, maintype=maintype, subtype=subtype, filename=name, params=params)
    return mail.AttachmentInfo(name, kind, len(file.data))
