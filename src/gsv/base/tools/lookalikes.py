"""Names and strings that differ only in characters that one cannot see, or cannot tell apart."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable

from msgspec.structs import replace

from gsv.protocol.errors import NotFound
from gsv.protocol.fs import ReadResult

MOST_NAMES = 20_000  # of a folder, that are compared

UNSEEN = (
    "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufe0e\ufe0f\ufeff"
)
ALIKE = {
    " ": "\t\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "'": "\u2018\u2019\u02bc",
    '"': "\u201c\u201d",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2212",
}
_FOLDS = [("", UNSEEN), *ALIKE.items()]
_SHOWN_CHARS = 300
_LONGEST_COMPARED = 2**20


def folded(text: str) -> str:
    for plain, others in _FOLDS:
        text = re.sub(f"[{others}]", plain, text)
    return unicodedata.normalize("NFC", text)


def only_name_like(typed: str, names: Iterable[str]) -> str | None:
    wanted = folded(typed)
    alike = [name for name in names if (name if name.isascii() else folded(name)) == wanted]
    return alike[0] if len(alike) == 1 else None


def with_real_name(result: ReadResult, path: str) -> ReadResult:
    note = f"[The real name is {spelled_out(posixpath.basename(path))}. Other tools need exactly that.]"
    return replace(result, content=f"{result.content}\n{note}")


def misnamed(typed: str, real: str) -> NotFound:
    name = spelled_out(posixpath.basename(real))
    return NotFound(f"{typed[:500]} does not exist, but a name beside it looks the same. The real name is {name}.")


def spelled_out(text: str) -> str:
    """Quotes it, with an escape for each character that could be taken for another."""
    shown = (ascii(each)[1:-1] if folded(each) != each or unicodedata.combining(each) else each for each in text)
    return f'"{"".join(shown)}"'


def difference(content: str, wanted: str) -> str | None:
    """If `content` holds something that looks like `wanted`, describes the first line on which they differ."""
    if len(content) > _LONGEST_COMPARED or not (plain := _without_line_end_spaces(folded(wanted))).strip():
        return None
    seen = _without_line_end_spaces(folded(content))
    if (at := seen.find(plain)) < 0:
        return None
    first, parts = seen.count("\n", 0, at), wanted.split("\n")
    for number, (line, part) in enumerate(zip(content.split("\n")[first:], parts, strict=False)):
        starts, ends = "\n" if number else "", "\n" if number < len(parts) - 1 else ""
        if f"{starts}{part}{ends}" not in f"\n{line}\n":
            start = max(0, folded(line).find(folded(part).strip()) - _SHOWN_CHARS // 10)
            return (
                f"Line {first + number + 1} has {spelled_out(line[start : start + _SHOWN_CHARS])}"
                f" where you gave {spelled_out(part[:_SHOWN_CHARS])}."
            )
    return None


def _without_line_end_spaces(text: str) -> str:
    *lines, last = text.split("\n")
    return "\n".join([*(line.rstrip(" ") for line in lines), last])
