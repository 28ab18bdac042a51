"""An e-mail file: its main headers, its text, and the documents and text files attached to it."""

from email import message_from_bytes, policy
from email.message import MIMEPart

from gsv.base.documents import office, pdf
from gsv.base.documents.kinds import kind_of
from gsv.base.documents.outcome import SCAN_NOTE, Unreadable
from gsv.base.tools import text


def markdown(data: bytes) -> str:
    return _message(message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=policy.default))


def _message(message: MIMEPart) -> str:
    headers = "\n".join(f"{name}: {message[name]}" for name in ("From", "To", "Cc", "Date", "Subject") if message[name])
    body = message.get_body(("html", "plain"))  # a receipt's plain part often only points at the other
    return "\n\n".join([headers, _text(body) if body else "", *map(_attachment, _attached(message, body))])


def _attached(message: MIMEPart, body: MIMEPart | None) -> list[MIMEPart]:
    if message.get_content_maintype() != "multipart":
        return [] if message is body else [message]
    is_choice = message.get_content_subtype() == "alternative"
    parts = (part for part in message.iter_parts() if not is_choice or part.get_content_maintype() != "text")
    return [each for part in parts for each in _attached(part, body)]


def _text(part: MIMEPart) -> str:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    data = _payload(part)
    try:
        content = data.decode(part.get_content_charset() or "utf-8")
    except (LookupError, UnicodeDecodeError):  # the label is wrong
        content = text.readable(data)
    if part.get_content_subtype() == "html":
        whole = PreprocessingOptions(enabled=False)
        options = ConversionOptions(extract_metadata=False, compact_tables=True, preprocessing=whole)
        content = convert(content, options).content or ""
    return content.replace("\r\n", "\n").strip()


def _payload(part: MIMEPart) -> bytes:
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
        return _message(part.get_content())
    match kind_of(name, data := _payload(part)):
        case "pdf":
            return SCAN_NOTE.sub("[A scan. Save the attachment with a script, and Read that.]", pdf.markdown(data))
        case "office":
            return office.markdown(data)
    return _text(part) if part.get_content_maintype() == "text" else f"[{part.get_content_type()}, {len(data)} bytes]"
