"""Finds a query in text that only looks the same: with other spaces, unseen characters or decomposed accents."""

import unicodedata
from functools import lru_cache

from gsv.base.tools import text
from gsv.base.tools.lookalikes import ALIKE, UNSEEN

_WESTERN = "cp1252"
_LONGEST_PATTERN_CHARS = 300  # a command's argument has a limit


class LooseText:
    def __init__(self, query: str) -> None:
        # Whoever looks for signs alone, or types a curly quote or a long dash, means those very ones.
        self._is_loose = any(each.isalnum() and each not in ALIKE["'"] for each in query)
        self._plain = dict.fromkeys(UNSEEN, "")
        for plain, others in ALIKE.items():
            has_other = not set(query).isdisjoint(others)
            if (plain in query or has_other) if plain == " " else (plain in query and not has_other):
                self._plain |= dict.fromkeys(others.replace("\t", ""), plain)
        self.query = self.folded(query)

    def folded(self, content: str) -> str:
        """Keeps every line break, so lines keep their numbers."""
        if not self._is_loose or content.isascii():
            return content
        for other, plain in self._plain.items():
            content = content.replace(other, plain)
        return unicodedata.normalize("NFC", content)

    def is_in(self, data: bytes) -> bool:
        return not text.is_binary(data) and self.query in self.folded(text.readable(data))

    def clues(self) -> set[bytes]:
        """A file that holds the query spelled otherwise has one of these bytes. Each costs a scan, so they are few."""
        if not self._is_loose:
            return set()
        parts = set(unicodedata.normalize("NFD", self.query)) - set(self.query)
        others = {each for each in (*self._plain, *parts) if not each.isascii()}
        # In UTF-8, the characters up to U+00BF end in their Western byte.
        found = {each.encode()[:1] for each in others if each > "\xbf"}
        found |= {each.encode(_WESTERN, "ignore") for each in others}
        return (found | text.spellings(self.query)) - {b""}

    def ripgrep_pattern(self) -> str | None:
        if not self._is_loose or len(self.query) > _LONGEST_PATTERN_CHARS:
            return None
        gap = f"(?:[{UNSEEN}]|(?-u:\\xad))*"
        return gap.join(f"(?-u:{'|'.join(map(escaped, self._spellings(each)))})" for each in self.query)

    def _spellings(self, char: str) -> list[bytes]:
        forms = {char, unicodedata.normalize("NFD", char), *(it for it, plain in self._plain.items() if plain == char)}
        western = {form.encode(_WESTERN, "ignore") for form in forms if len(form) == 1}
        return sorted(({form.encode() for form in forms} | western) - {b""})


@lru_cache(maxsize=16)
def loose(query: str) -> LooseText:
    return LooseText(query)


def escaped(data: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in data)
