"""Writes styled text as Slack's rich text, whose words are literal: nothing in them becomes a mention or a link."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from gsv.server.channels.adapters import parts
from gsv.server.channels.adapters.parts import Part, Styled

_STYLES = {"bold": "bold", "italic": "italic", "strikethrough": "strike", "code": "code"}
_BARE_LINK = re.compile(r"(https?://[^\s<>]*[^\s<>.,;:!?)])")


def has_links(part: Part) -> bool:
    return any(entity.url for entity in part.entities) or bool(_BARE_LINK.search(part.text))


def fields(part: Part, with_links: bool) -> dict[str, Any]:
    sections = []
    for is_code, pieces in groupby(parts.pieces_of(part), lambda piece: "pre" in piece.styles):
        elements = [each for piece in pieces for each in _elements(piece, with_links and not is_code)]
        sections.append({"type": "rich_text_preformatted" if is_code else "rich_text_section", "elements": elements})
    blocks: list[dict[str, Any]] = [{"type": "rich_text", "elements": sections}]
    if part.buttons:
        buttons = [
            {"type": "button", "text": {"type": "plain_text", "text": it.label}, "action_id": it.data}
            for it in part.buttons
        ]
        blocks.append({"type": "actions", "elements": buttons})
    return {"blocks": blocks, "text": _inert(part.text), "parse": "none"}


def unlinked(element: dict[str, Any]) -> dict[str, Any]:
    """For an edit, which cannot turn previews off. The link may be one whose fetching was just denied."""
    if element["type"] == "link":
        return {"type": "text", "text": element.get("text") or element["url"]}
    return element | ({"elements": list(map(unlinked, element["elements"]))} if "elements" in element else {})


def _inert(text: str) -> str:
    """For a notification, whose text Slack would search for mentions and links."""
    gapped = re.sub(r"([.:@])(?=\S)", "\\1\u200b", text[:1000])
    return gapped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _elements(piece: Styled, with_links: bool) -> Iterator[dict[str, Any]]:
    style = {_STYLES[name]: True for name in piece.styles if name in _STYLES}
    texts = _BARE_LINK.split(piece.text) if with_links and not piece.url else [piece.text]
    for number, text in enumerate(texts):
        url = with_links and (text if number % 2 else piece.url)
        if text:
            kind = {"type": "link", "url": url} if url else {"type": "text"}
            yield {**kind, "text": text, **({"style": style} if style else {})}
