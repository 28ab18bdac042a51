"""Cuts a text into passages: its paragraphs, and a long one at the ends of its lines or sentences."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_CHARS = 700

_HEADINGS = re.compile(r"(?:#{1,6}[ \t].*(?:\n|$))+")
_PARAGRAPH_END = re.compile(r"\n(?:[^\S\n]*\n)+|\n(?=#{1,6}[ \t])")
_FRONT_MATTER = re.compile(r"---[ \t]*\n.*?\n---[ \t]*(?:\n|$)", re.DOTALL)
_CUTS = [
    re.compile(f"(?s).*{end}") for end in (r"\n(?=\s*(?:[-*+|]|\d+\.) )", r"(?:[.!?]\s|[。\uff01\uff1f])", r"\n", r"\s")
]


class Passage(NamedTuple):
    line: int  # the first is 1
    text: str
    heading: str  # the nearest one above it


def cut(text: str) -> list[Passage]:
    """A heading is part of the passages under it, and a passage itself only if it has none."""
    passages: list[Passage] = []
    heading, lone = "", None
    for line, paragraph in _paragraphs(text):
        if paragraph[0] == "#" and (found := _HEADINGS.match(paragraph)):
            if lone and lone.line > 1:  # the first line is the title, which every passage has
                passages.append(lone)
            heading = found[0].strip("# \t\n")[:200]
            lone = Passage(line, found[0].strip()[:MAX_CHARS], "")
            line, paragraph = line + found[0].count("\n"), paragraph[found.end() :]
        while paragraph:
            piece = paragraph if len(paragraph) <= MAX_CHARS else _start_of(paragraph)
            if stripped := piece.strip():
                passages.append(Passage(line, stripped, heading))
                lone = None
            line, paragraph = line + piece.count("\n"), paragraph[len(piece) :]
    return [*passages, lone] if lone else passages


def _paragraphs(text: str) -> Iterator[tuple[int, str]]:
    start = len(text) - len(text.lstrip())
    line = 1 + text.count("\n", 0, start)
    if fields := _FRONT_MATTER.match(text, start):
        yield line, fields[0]
        line, start = line + fields[0].count("\n"), fields.end()
    for end in _PARAGRAPH_END.finditer(text, max(0, start - 1)):
        if end.start() > start:
            yield line, text[start : end.start()]
        line, start = line + text.count("\n", start, end.end()), end.end()
    if start < len(text):
        yield line, text[start:]


def _start_of(paragraph: str) -> str:
    for pattern in _CUTS:
        if found := pattern.match(paragraph, MAX_CHARS // 4, MAX_CHARS):
            return paragraph[: found.end()]
    return paragraph[:MAX_CHARS]
