"""Cuts formatted text into messages. Styles lie beside the text as entities, which Telegram takes as they are."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise

from msgspec import Struct

MAX_UNITS = 4096  # Telegram's limit; units are those of UTF-16, as in its offsets
MAX_ENTITIES = 100  # Telegram ignores any more


class Entity(Struct, frozen=True, omit_defaults=True):
    type: str
    offset: int
    length: int
    url: str | None = None
    language: str | None = None


class Styled(Struct, frozen=True):
    """Text with one style throughout, so that entities never overlap in part."""

    text: str
    styles: tuple[str, ...] = ()
    url: str | None = None  # only the style text_link has one
    language: str | None = None  # only the style pre has one


class Button(Struct, frozen=True):
    label: str
    data: str  # it comes back with a press


class Part(Struct, frozen=True):
    text: str
    entities: list[Entity] = []
    buttons: list[Button] = []
    starts_answer: bool = False  # it takes the place of a draft

    def unformatted(self) -> str:
        return _fitting("\n".join([self.text, *dict.fromkeys(each.url for each in self.entities if each.url)]))


def _fitting(text: str, most: int = MAX_UNITS) -> str:
    return text[:most].encode("utf-16-le")[: most * 2].decode("utf-16-le", "ignore")


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def split(pieces: list[Styled], max_units: int = MAX_UNITS) -> list[Part]:
    text = "".join(piece.text for piece in pieces)
    starts = [0, *accumulate(len(piece.text) for piece in pieces)]

    def from_position(position: int) -> Iterator[tuple[int, Styled]]:
        return ((starts[at], pieces[at]) for at in range(bisect_right(starts, position) - 1, len(pieces)))

    parts, start = [], 0
    while start < len(text):
        end = _end_of_part(text, start, from_position(start), max_units)
        shown = text[start:end].rstrip()
        if shown:
            parts.append(Part(shown, list(_entities(shown, start, from_position(start)))))
        start = end
    return parts


def _end_of_part(text: str, start: int, pieces: Iterator[tuple[int, Styled]], max_units: int) -> int:
    end, entities = start + len(_fitting(text[start : start + max_units], max_units)), 0
    for at, piece in pieces:
        entities += len(piece.styles)
        if at >= end or entities > MAX_ENTITIES:
            end = min(at, end)
            break
    if end == len(text):
        return end
    for gap in ("\n\n", "\n", " "):
        if (found := text.rfind(gap, (start + end) // 2, end)) != -1:
            return found + len(gap)
    return end


def _entities(shown: str, start: int, pieces: Iterator[tuple[int, Styled]]) -> Iterator[Entity]:
    offset = 0
    for at, piece in pieces:
        if at - start >= len(shown):
            return
        length = _units(shown[max(at - start, 0) : at - start + len(piece.text)])
        for style in piece.styles if length else ():
            yield Entity(style, offset, length, piece.url if style == "text_link" else None, piece.language)
        offset += length


def pieces_of(part: Part) -> Iterator[Styled]:
    """Undoes `split`, for a platform that wants each style around its text."""
    units = part.text.encode("utf-16-le")
    edges = {0, len(units) // 2, *(it.offset + more for it in part.entities for more in (0, it.length))}
    for start, end in pairwise(sorted(edges)):
        over = [it for it in part.entities if it.offset == start]
        url, language = (next(filter(None, (getattr(it, name) for it in over)), None) for name in ("url", "language"))
        yield Styled(units[start * 2 : end * 2].decode("utf-16-le"), tuple(it.type for it in over), url, language)
