"""Turns a rich message, as Telegram's apps make of lists, tables and formatted pastes, into Markdown."""

from collections.abc import Iterator
from textwrap import indent
from typing import Any

_MEDIA = ("photo", "video", "animation", "audio", "document", "voice_note")
_MARKS = {"bold": "**", "italic": "*", "strikethrough": "~~", "code": "`"}


def markdown(blocks: list[Any], gap: str = "\n\n") -> str:
    return gap.join(filter(None, map(_block, blocks)))


def media(blocks: list[Any]) -> Iterator[tuple[str, Any]]:
    """Yields each file's kind and fields."""
    for block in blocks:
        if (kind := block.get("type")) in _MEDIA:
            yield kind, block[kind][-1] if kind == "photo" else block[kind]
        yield from media([*block.get("blocks", ()), *block.get("items", ())])


def _block(block: dict[str, Any]) -> str:
    """A kind of block that is not known here still gives its words."""
    text, inner = _inline(block.get("text") or block.get("expression")), markdown(block.get("blocks", []))
    match block.get("type"):
        case "heading":
            text = f"{'#' * min(block.get('size', 1), 6)} {text}"
        case "pre":
            text = f"```{block.get('language', '')}\n{text}\n```"
        case "divider":
            text = "---"
        case "list":
            text = "\n".join(map(_item, block["items"]))
        case "table":
            rows = [[_inline(cell).replace("|", r"\|").replace("\n", " ") for cell in row] for row in block["cells"]]
            rows[1:1] = [["---"] * len(row) for row in rows[:1]]
            text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case "blockquote" | "expandable_blockquote" | "pullquote":
            text, inner = indent(text or inner, "> ", lambda _: True), ""
        case "map":
            text = f"Location: {block['location']['latitude']}, {block['location']['longitude']}"
        case "buttons":
            text = _inline(block["buttons"])
    summary, caption, credit = (_inline(block.get(name)) for name in ("summary", "caption", "credit"))
    return "\n".join(filter(None, (summary, text, inner, caption, credit)))


def _item(item: dict[str, Any]) -> str:
    box = ("[x] " if item.get("is_checked") else "[ ] ") if item.get("has_checkbox") else ""
    label = f"{item['value']}." if "value" in item else "-"
    return f"{label} {box}" + markdown(item["blocks"], "\n").replace("\n", "\n   ")


def _inline(text: Any) -> str:
    if isinstance(text, list):
        return "".join(map(_inline, text))
    if not isinstance(text, dict):
        return text or ""
    words = _inline(text.get("text") or text.get("button") or text.get("alternative_text") or text.get("expression"))
    if (url := text.get("url")) and url != words:
        return f"[{words}]({url})"
    mark = _MARKS.get(text.get("type", ""), "")
    return f"{mark}{words}{mark}"
