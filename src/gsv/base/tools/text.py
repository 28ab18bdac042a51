"""Files as text, in a way that gives back exactly the same bytes."""

import codecs
import re
from contextlib import suppress

from msgspec import Struct

from gsv.protocol.errors import Invalid

_UTF16_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LATIN_1 = "cp1252"  # what files called Latin-1 hold in practice
# Each of these keeps ASCII as it is.
_LEGACY = {f"cp{number}": f"Windows-{number}" for number in range(1250, 1258)} | {
    "cp874": "Windows-874",
    "cp932": "Shift_JIS",
    "cp949": "EUC-KR",
    "big5hkscs": "Big5",
    "euc_jis_2004": "EUC-JP",
    "gb18030": "GB18030 (GBK)",
    "iso8859-2": "ISO-8859-2",
    "koi8-r": "KOI8-R",
}
_SAMPLE_BYTES = 2**14
_FEWEST_TELLING_BYTES = 4  # different ones, outside ASCII
_LEAD_OVER_LATIN_1 = 2  # a few accents fit many encodings about as well, and then the commonest is the best guess
# In a legacy encoding, two bytes can be valid UTF-8 by chance. They then tend to give phonetic and other rare letters.
_NO_SIGN_OF_UTF8 = re.compile("[\x00-\x9f\u0180-\u036f\u0500-\u058f\u0700-\u07ff]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
BOM = "\ufeff"


class Text(Struct):
    """`content` keeps the BOM, the line ends, and as lone surrogates the bytes that do not fit the codec."""

    content: str
    codec: str
    errors: str

    @property
    def encoding(self) -> str:
        return _LEGACY.get(self.codec) or self.codec.upper()

    def readable(self) -> str:
        """Returns text to show, with no BOM, no CRLF, and a replacement mark for each undecodable byte."""
        content = self.content if self.errors == "strict" else _SURROGATE.sub("\ufffd", self.content)
        content = content.removeprefix(BOM)
        return content.replace("\r\n", "\n") if "\r" in content else content  # one character is found far faster

    def encode(self, content: str) -> bytes:
        return content.encode(self.codec, self.errors)

    def require_fit(self, path: str, addition: str) -> None:
        """A file in an unknown encoding takes ASCII only."""
        try:
            addition.encode("ascii" if self.codec == "utf-8" and self.errors != "strict" else self.codec)
        except UnicodeEncodeError as error:
            kind = "not valid UTF-8" if self.codec == "utf-8" else f"in {self.encoding}"
            raise Invalid(
                f"{path} is {kind}, and adding {addition[error.start]!r} would mix encodings."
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
        try:
            return Text(data.decode(), "utf-8", "strict")
        except UnicodeDecodeError as error:
            codec, errors = _detected(data, error.start), "surrogateescape"
    return Text(data.decode(codec, errors), codec, errors)


def _detected(data: bytes, first_misfit: int) -> str:
    """Judges by the text around the first byte that is not UTF-8. UTF-8 with a few damaged bytes stays UTF-8."""
    earliest = max(0, first_misfit - _SAMPLE_BYTES // 2)
    start = earliest and max(earliest, data.find(b"\n", earliest, first_misfit))
    sample = data[start : start + _SAMPLE_BYTES]
    fitting = sample.decode(errors="ignore")
    signs = len(_NO_SIGN_OF_UTF8.sub("", fitting))
    if not data[:start].isascii() or signs >= len(sample) - len(fitting.encode()):
        return "utf-8"
    if len({byte for byte in set(sample) if byte > 0x7F}) < _FEWEST_TELLING_BYTES:
        return _LATIN_1
    sample = b"\n".join(line for line in sample.split(b"\n") if not line.isascii())
    import chardet  # late: it is slow to import, and most files are UTF-8

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_LEGACY, compat_names=False)
    scores = {codecs.lookup(each["encoding"]).name: each["confidence"] for each in guesses if each["encoding"]}
    scores[_LATIN_1] = scores.get(_LATIN_1, 0) * _LEAD_OVER_LATIN_1
    return max([_LATIN_1, *_LEGACY], key=lambda codec: scores.get(codec, 0))


def readable(data: bytes) -> str:
    return decode(data).readable()


def spellings(query: str) -> set[bytes]:
    """Returns the bytes that stand for `query` in a file that is not UTF-16."""
    found = {query.encode()}
    for codec in () if query.isascii() else _LEGACY:
        with suppress(UnicodeEncodeError):
            found.add(query.encode(codec))
    return found


def _utf16_codec(data: bytes) -> str | None:
    return _UTF16_MARKS.get(data[:2]) if len(data) % 2 == 0 else None
