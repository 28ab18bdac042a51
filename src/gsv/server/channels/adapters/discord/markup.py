"""Writes styled text as Discord's Markdown, in which nothing else has a meaning."""

import re

from gsv.server.channels.adapters import parts
from gsv.server.channels.adapters.parts import Part, Styled

_MAX_UNITS = 2000
_LONGEST_LINK = 500
_MARKS = {"bold": "**", "italic": "*", "strikethrough": "~~"}
_SPECIAL = re.compile(r"(https?://[^\s<>`*|]+)|[\\*_~`|<>\[\]#@]|^-", re.MULTILINE)
_GAP = "\u200b"


def split(pieces: list[Styled], max_units: int = 1900) -> list[Part]:
    """Marks and escapes count against the limit, so a part that has many is cut again."""
    pieces = [Styled(f"{it.text} ({it.url})") if len(it.url or "") > _LONGEST_LINK else it for it in pieces]
    fitting = []
    for part in parts.split(pieces, max_units):
        fits = len(content(part).encode("utf-16-le")) <= _MAX_UNITS * 2
        fitting += [part] if fits else split(list(parts.pieces_of(part)), max_units // 2)
    return fitting


def content(part: Part) -> str:
    return "".join(map(_written, parts.pieces_of(part)))


def _written(piece: Styled) -> str:
    if "pre" in piece.styles:  # a fence inside would end the block, and let the rest hide or restyle itself
        return f"```{piece.language or ''}\n{piece.text.replace('`', '`' + _GAP)}\n```"
    if not (words := piece.text.strip()):
        return piece.text
    before, _, after = piece.text.partition(words)
    if "code" in piece.styles and "`" not in words:
        return f"{before}`{words}`{after}"
    words = _SPECIAL.sub(lambda found: f"<{found[0]}>" if found[1] else f"\\{found[0]}", words)
    if piece.url:
        words = f"<{piece.url}>" if "://" in words else f"[{words}](<{piece.url}>)"
    marks = "".join(_MARKS.get(style, "") for style in piece.styles)
    return f"{before}{marks}{words}{marks[::-1]}{after}"
