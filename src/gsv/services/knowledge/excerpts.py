"""Finds a query's words in a text, whatever their case, accents and English endings.

SQLite's own `snippet` and `highlight` take quadratic time: 20 seconds on a note of 10 MB.
"""

import re
import unicodedata
from itertools import islice

from gsv.protocol.errors import Invalid
from gsv.runtime.process.state.words import terms

_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ied|ies|ed|es|e|s|y)$")
_ACCENTS = re.compile("[\u0300-\u036f]")
_SNIPPET_CHARS = 200
_LINES_A_WORD = 200


def folded(text: str) -> str:
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", text.casefold()))


class Words:
    def __init__(self, query: str) -> None:
        stems = {re.escape(_ENDING.sub("", word)) for word in terms(folded(query))}
        if not stems:
            raise Invalid("The query holds no word. Search for letters or digits.")
        self._starts = [re.compile(f"{stem}(?<![a-z]{stem})") for stem in stems]  # in this order the search is quick

    def count_in(self, text: str) -> int:
        text = folded(text)
        return sum(1 for start in self._starts if start.search(text))

    def best_line(self, text: str) -> tuple[int, str]:
        """Returns the number of the line with the most words, and its text around the first. Headings rank last."""
        lines = text.split("\n")
        number = max(
            sorted(self._lines_with_a_word(folded(text))) or range(min(len(lines), _LINES_A_WORD)),
            key=lambda at: (self.count_in(lines[at]), not lines[at].startswith(("#", "---")), bool(lines[at].strip())),
        )
        line, plain = lines[number], folded(lines[number])
        first = min((found.start() for start in self._starts if (found := start.search(plain))), default=0)
        first = first * len(line) // max(len(plain), 1)  # folding can change the length
        start = max(0, min(first - _SNIPPET_CHARS // 3, len(line) - _SNIPPET_CHARS))
        end = start + _SNIPPET_CHARS
        before, after = "…" if start > 0 else "", "…" if end < len(line) else ""
        return number + 1, before + " ".join(line[start:end].split()) + after

    def _lines_with_a_word(self, text: str) -> set[int]:
        numbers, number, counted = set(), 0, 0
        for at in sorted(
            found.start() for each in self._starts for found in islice(each.finditer(text), _LINES_A_WORD)
        ):
            number, counted = number + text.count("\n", counted, at), at
            numbers.add(number)
        return numbers
