"""What counts as the same word, in an index and in a query."""

import re
import sqlite3
import threading
import unicodedata
from collections.abc import Iterable

TOKENIZER = "porter unicode61 remove_diacritics 2"
# These are Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean. Such ranges are slow to compile, so that waits
# until a text needs them.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
# Python's \w leaves out the vowel signs of India's scripts.
LETTER = "(?:[^\\W_]|[\u0900-\u0963\u0966-\u0dff])"

_ACCENTS = "\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"
_INVISIBLE = "\u00ad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
_IGNORED = re.compile(f"[{_ACCENTS}{_INVISIBLE}]")
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "\u2019": "'"}
_REMEMBERED_STEMS = 20_000

_stems: dict[str, str] = {}
_thread = threading.local()


def folded(text: str) -> str:
    """Drops case, accents, and the differences that nobody can see."""
    if text.isascii():
        return text.lower()
    text = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    for letter, plain in _STROKED.items():
        text = text.replace(letter, plain)
    return unicodedata.normalize("NFC", text)


def indexed(text: str) -> str:
    """Returns what a full-text index is given. In scripts without spaces, each character counts as a word."""
    return text if text.isascii() else re.sub(f"[{UNSPACED}]", r" \g<0> ", folded(text))


def tokens(texts: list[str]) -> list[list[str]]:
    """Returns the stems of each text. FTS5 makes them, so that they are the same in every index and out of it."""
    if not hasattr(_thread, "memory"):
        _thread.memory = sqlite3.connect(":memory:")
        _thread.memory.executescript(
            f"CREATE VIRTUAL TABLE texts USING fts5 (text, content = '', tokenize = '{TOKENIZER}');"
            "CREATE VIRTUAL TABLE stems USING fts5vocab (texts, instance);"
        )
    found: list[list[str]] = [[] for _ in texts]
    try:
        _thread.memory.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
        for number, joined in _thread.memory.execute(
            "SELECT doc, CAST(group_concat(term, ' ') AS BLOB)"
            " FROM (SELECT doc, term FROM stems ORDER BY doc, offset) GROUP BY doc"
        ):
            found[number] = joined.decode(errors="backslashreplace").split(" ")  # stemming can cut a character
    finally:
        _thread.memory.rollback()
    return found


def stems(words: Iterable[str]) -> dict[str, str]:
    found = {word: _stems.get(word, "") for word in words}
    if new := [word for word, stem in found.items() if not stem]:
        if len(_stems) > _REMEMBERED_STEMS:
            _stems.clear()
        for word, pieces in zip(new, tokens(new), strict=True):
            found[word] = _stems[word] = " ".join(pieces) or word
    return found
