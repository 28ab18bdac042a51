"""An e-mail file: its main headers, its text, and the documents and text files attached to it."""

import re
from email import message_from_bytes, policy
from email.message import MIMEPart
from itertools import pairwise

from gsv.base.documents import hidden, office, pdf, raised
from gsv.base.documents.kinds import has_document_name, kind_of
from gsv.base.documents.outcome import DAMAGED, SCAN_NOTE, Unreadable
from gsv.base.tools import text

_RAW_PART = re.compile(rb"(?im)^content-transfer-encoding:[ \t]*binary|\0")
_EMPTY_TAG = re.compile(r"(?i)<(?:title|style|script)\b[^<>]*/>")  # as HTML, it would swallow all that follows
_HEADER = re.compile(rb"[\w-]+:")
# Senders put these labels on text in a wider charset.
_MEANT = {"iso-8859-1": "cp1252", "us-ascii": "utf-8", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}


def markdown(data: bytes) -> str:
    return with_headers(parse(data))


def parse(data: bytes) -> MIMEPart:
    return message_from_bytes(_unpadded(data.removeprefix(b"\xef\xbb\xbf").lstrip()), policy=policy.default)


def _unpadded(data: bytes) -> bytes:
    """Spaces at the ends of lines hide from the parser where headers end, and how a part is encoded."""
    if _RAW_PART.search(data):  # its bytes are not lines
        return data
    lines = data.replace(b"\r\n", b"\n").split(b"\n")
    # In a file that was not padded, a line of spaces before another header belongs to the header above it.
    is_padded = lines[0].endswith((b" ", b"\t"))
    return b"\n".join(
        line.rstrip(b" \t") or (line if not is_padded and _HEADER.match(following) else b"")
        for line, following in pairwise([*lines, b""])
    )


def with_headers(message: MIMEPart) -> str:
    headers = "\n".join(f"{name}: {message[name]}" for name in ("From", "To", "Cc", "Date", "Subject") if message[name])
    body = body_of(message)
    return "\n\n".join([headers, "" if body is None else text_of(body), *map(_attachment, attached(message, body))])


def body_of(message: MIMEPart) -> MIMEPart | None:
    return message.get_body(("html", "plain"))  # a receipt's plain part often only points at the other


def attached(message: MIMEPart, body: MIMEPart | None) -> list[MIMEPart]:
    if message.get_content_maintype() != "multipart" or not message.is_multipart():
        return [] if message is body else [message]
    is_choice = message.get_content_subtype() == "alternative"
    parts = (part for part in message.iter_parts() if not is_choice or not _is_a_wording(part))
    return [each for part in parts for each in attached(part, body)]


def _is_a_wording(part: MIMEPart) -> bool:
    """Among alternatives, each text says the same as the body, but an invitation says more."""
    return part.get_content_maintype() == "text" and part.get_content_subtype() != "calendar"


def decoded(data: bytes, charset: str | None) -> str:
    try:
        return data.decode(_MEANT.get(charset or "", charset or "utf-8"))
    except (LookupError, ValueError):  # the label is wrong
        return text.readable(data)


def text_of(part: MIMEPart) -> str:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    content = decoded(payload(part), part.get_content_charset())
    if part.get_content_subtype() == "html":
        whole = PreprocessingOptions(enabled=False)
        options = ConversionOptions(extract_metadata=False, compact_tables=True, sup_symbol="^", preprocessing=whole)
        content = hidden.marked(_EMPTY_TAG.sub("", content))
        content = raised.without_carets(convert(raised.in_html(content), options).content or "")
    return content.replace("\r\n", "\n").strip()


def payload(part: MIMEPart) -> bytes:
    return data if isinstance(data := part.get_payload(decode=True), bytes) else b""


def _attachment(part: MIMEPart) -> str:
    name = part.get_filename() or part.get_content_type()
    try:
        content = _content(name, part)
    except Unreadable as error:
        content = f"[It {error}]"
    return f"# Attachment: {name}\n\n{content}"


def _content(name: str, part: MIMEPart) -> str:
    if part.get_content_type() == "message/rfc822":
        return with_headers(part.get_content())
    match kind_of(name, data := payload(part)):
        case "pdf":
            return SCAN_NOTE.sub("[A scan. Save the attachment with a script, and Read that.]", pdf.markdown(data))
        case "office":
            return office.markdown(data)
    if has_document_name(name) and part.get_content_maintype() != "text" and kind_of(name, data) is None:
        raise Unreadable(DAMAGED)
    return text_of(part) if part.get_content_maintype() == "text" else f"[{part.get_content_type()}, {len(data)} bytes]"
