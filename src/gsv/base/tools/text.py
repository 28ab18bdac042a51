"""Files as text, in a way that gives back exactly the same bytes."""

import codecs
from contextlib import suppress

from msgspec import Struct

from gsv.protocol.errors import Invalid

_UTF16_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LATIN_1 = "cp1252"  # what files called Latin-1 hold in practice
BOM = "\ufeff"


class Text(Struct):
    """`content` keeps the BOM, the line ends, and as lone surrogates the bytes that do not fit the codec."""

    content: str
    codec: str
    errors: str

    def encode(self, content: str) -> bytes:
        return content.encode(self.codec, self.errors)

    def require_fit(self, path: str, addition: str) -> None:
        """A file in an unknown encoding takes ASCII only."""
        try:
            addition.encode("ascii" if self.codec == "utf-8" and self.errors != "strict" else self.codec)
        except UnicodeEncodeError as error:
            raise Invalid(
                f"{path} is not UTF-8, and adding {addition[error.start]!r} would mix encodings."
                " Leave that character out, or convert the file."
            ) from None


def is_binary(data: bytes) -> bool:
    return data.startswith(codecs.BOM_UTF32_LE) or (not is_utf16(data) and b"\0" in data[:8192])


def is_utf16(data: bytes) -> bool:
    return _utf16_codec(data) is not None


def decode(data: bytes) -> Text:
    if codec := _utf16_codec(data):
        errors = "surrogatepass"
    else:
        with suppress(UnicodeDecodeError):
            return Text(data.decode(), "utf-8", "strict")
        codec, errors = _LATIN_1 if data.decode(errors="ignore").isascii() else "utf-8", "surrogateescape"
    return Text(data.decode(codec, errors), codec, errors)


def readable(data: bytes) -> str:
    """Returns text to show, with no BOM, no CRLF, and a replacement mark for each undecodable byte."""
    text = decode(data)
    content = text.content if text.errors == "strict" else data.decode(text.codec, "replace")
    content = content.removeprefix(BOM)
    return content.replace("\r\n", "\n") if "\r" in content else content  # one character is found far faster


def spellings(query: str) -> set[bytes]:
    """Returns the bytes that stand for `query` in a file that is not UTF-16."""
    with suppress(UnicodeEncodeError):
        return {query.encode(), query.encode(_LATIN_1)}
    return {query.encode()}


def _utf16_codec(data: bytes) -> str | None:
    return _UTF16_MARKS.get(data[:2]) if len(data) % 2 == 0 else None
