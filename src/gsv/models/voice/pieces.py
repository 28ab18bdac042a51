"""Cuts a long text where a speaker would pause."""

import re

# Best first: the end of a sentence, of a clause, of a word.
_PAUSES = [
    re.compile(f".*(?:{pause})", re.DOTALL)
    for pause in (r"(?<!\d)[.!?…][\"')]?(?=\s)|[\u3002\uff01\uff1f]", r"[.,;:](?=\s)|[\uff0c\u3001]", r"\S(?=\s)")
]


def split(text: str, max_chars: int) -> list[str]:
    pieces, start = [], 0
    while len(text) - start > max_chars:
        window = text[start : start + max_chars + 1]
        ends = (match.end() for pause in _PAUSES if (match := pause.match(window)))
        length = next((end for end in ends if end <= max_chars), max_chars)
        pieces.append(window[:length])
        start += length
        start += text[start].isspace()
    return [piece for piece in map(str.strip, [*pieces, text[start:]]) if piece]
