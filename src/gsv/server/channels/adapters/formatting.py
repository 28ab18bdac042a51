"""Turns a message, and the Markdown in it, into styled text."""

import re
from collections.abc import Callable, Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec.structs import replace

from gsv.base.commands.text import harmless
from gsv.protocol.oversight import Approval
from gsv.server.channels.adapters.parts import Button, Part, Styled
from gsv.services.deliveries.interface import Message

_PREVIEW_CHARS = 10_000
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough", "heading": "bold"}
_WEB_LINK = re.compile(r"https?://[a-z0-9.-]+\.[a-z]{2,}(:\d+)?([/?#]\S*)?", re.IGNORECASE)
_PARSER = MarkdownIt("js-default")  # tables and strikethrough; HTML stays text


def parts_of(message: Message, approval: Approval | None, split: Callable[[list[Styled]], list[Part]]) -> list[Part]:
    title = [Styled(message.title, ("bold",)), Styled("\n")] if message.title else []
    buttons = [Button("Undo", f"undo {message.notice_id}")] if message.can_undo else []
    if approval:
        body = _question(approval)
        if len(harmless(approval.preview)) <= _PREVIEW_CHARS:  # or a button would approve what was not shown
            buttons = [Button(word.title(), f"{word} {approval.request_id}") for word in ("approve", "deny")]
    else:
        body = _Markdown(message.text).pieces() if message.is_markdown else []
    if parts := split(title + (body if any(piece.text.strip() for piece in body) else [Styled(message.text)])):
        parts[0] = replace(parts[0], starts_answer=message.is_answer)
        parts[-1] = replace(parts[-1], buttons=buttons)
    return parts


def _question(approval: Approval) -> list[Styled]:
    """Shows the question verbatim, with nothing that could hide or reorder what is approved."""
    preview = harmless(approval.preview)
    pieces = [Styled(preview[:_PREVIEW_CHARS], ("pre",)), Styled(f"\n{harmless(approval.why)}")]
    if (more := len(preview) - _PREVIEW_CHARS) > 0:
        note = f"\n{more} more characters do not fit here. Answer in the console,"
        note += f" or see `gsv approvals show {approval.request_id}`."
        pieces.append(Styled(note, ("bold",)))
    return pieces


class _Markdown:
    def __init__(self, source: str) -> None:
        self._source = source

    def pieces(self) -> list[Styled]:
        tokens = _PARSER.parse(self._source)
        nested = (child for token in tokens for child in token.children or ())
        if any(token.level > 20 for token in (*tokens, *nested)):  # the parser drops what lies much deeper
            return [Styled(self._source)]
        return [piece for piece in self._blocks(SyntaxTreeNode(tokens), "", "\n\n") if piece.text]

    def _blocks(self, parent: SyntaxTreeNode, margin: str, gap: str) -> Iterator[Styled]:
        for number, node in enumerate(parent.children):
            if number:
                yield Styled(gap + margin)
            yield from self._block(node, margin)

    def _block(self, node: SyntaxTreeNode, margin: str) -> Iterator[Styled]:
        match node.type:
            case "fence" | "code_block":
                language = re.match(r"[\w+#-]{1,30}", node.info.strip())
                yield Styled(node.content.rstrip("\n"), ("pre",), language=language[0] if language else None)
            case "table":  # messengers have none, and a fixed width keeps the columns
                first, last = node.map or (0, 0)
                yield Styled("\n".join(re.split(r"\r\n?|\n", self._source)[first:last]), ("pre",))
            case "bullet_list" | "ordered_list":
                yield from self._blocks(node, margin, "\n")
            case "list_item":
                yield Styled(f"{node.info}. " if node.info else "• ")
                yield from self._blocks(node, margin + "    ", "\n")
            case "blockquote":
                yield Styled("> ")
                yield from self._blocks(node, margin + "> ", "\n")
            case "hr":
                yield Styled("———")
            case _:
                yield from _inline(node, Styled(""), margin)


def _inline(node: SyntaxTreeNode, around: Styled, margin: str) -> Iterator[Styled]:
    target = str(node.attrs.get("href") or node.attrs.get("src") or "") if node.type in ("link", "image") else ""
    is_linked = bool(_WEB_LINK.fullmatch(target)) and around.url is None
    if style := "text_link" if is_linked else _STYLES.get(node.type):
        styles = tuple(dict.fromkeys((*around.styles, style)))
        around = replace(around, styles=styles, url=target if is_linked else around.url)
    if node.type in ("softbreak", "hardbreak"):
        yield Styled("\n" + margin)
    elif node.type == "code_inline" and around.url is None:  # code can be neither inside nor around another entity
        yield Styled(node.content, ("code",))
    elif node.children:
        for child in node.children:
            yield from _inline(child, around, margin)
    elif node.token:
        yield replace(around, text=node.content)
    if target and node.markup != "autolink" and not (is_linked and node.children):
        yield Styled(f" ({target})")
