"""A model's Markdown as HTML that holds no markup of its own, no image and no script."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from gsv.kernel.offload import offload
from gsv.server.console.routing import link

_IN_THREAD_CHARS = 30_000
_TAIL_CHARS = 3000
_NATIVE = r"/(?:home|root|tmp)/"
_BARE_PATH = rf"(?<![^\s(\"']){_NATIVE}[^\s<>\"'`()]*[\w/]"
_URL_CHAR = r"[^\s<>\"`()\u3000-\u303f\uff00-\uff0f]"  # Chinese and Japanese put no space after a link
_BARE_URL = rf"(?<![a-z])https?://(?:{_URL_CHAR}|\({_URL_CHAR}*\))+(?<![.,:;!?'*\]])"
_IN_TEXT = re.compile(rf"({_BARE_PATH}|{_BARE_URL}|<(?i:br) ?/?>)")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(rf"(?i:https?://|mailto:)|{_NATIVE}", url))


def _link_bare(state: StateCore) -> None:
    for block in state.tokens:
        linked, is_in_link = [], False
        for token in block.children or ():
            is_in_link = token.type == "link_open" or (is_in_link and token.type != "link_close")
            linked += [token] if is_in_link else _with_links(token)
        block.children = linked or block.children


def _with_links(token: Token) -> list[Token]:
    """A path is a link where it fills a code span, or stands as a word in text. So is a URL in text."""
    if token.type == "code_inline" and re.match(_NATIVE, token.content):
        return _path_link(token)
    if token.type != "text":
        return [token]
    pieces = [Token("text", "", 0, content=piece) for piece in _IN_TEXT.split(token.content)]
    return [each for at, piece in enumerate(pieces) for each in (_found_in_text(piece) if at % 2 else [piece])]


def _found_in_text(token: Token) -> list[Token]:
    if token.content.startswith("<"):  # a table's cell has no other way to break a line
        return [Token("hardbreak", "br", 0)]
    return _path_link(token) if token.content.startswith("/") else _linked(token, token.content)


def _path_link(token: Token) -> list[Token]:
    return _linked(token, quote(token.content, errors="replace"))


def _linked(token: Token, target: str) -> list[Token]:
    return [Token("link_open", "a", 1, attrs={"href": target}), token, Token("link_close", "a", -1)]


def _tick_boxes(state: StateCore) -> None:
    for item, block in zip(state.tokens, state.tokens[2:], strict=False):
        if item.type == "list_item_open" and block.children and block.content[:4] in _BOXES:
            first = block.children[0]
            if first.content[:4] in _BOXES:
                first.content, item.attrs["class"] = _BOXES[first.content[:4]] + first.content[4:], "task"


def _link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> Any:
    target = str(tokens[at].attrs["href"])
    if target.startswith("/"):
        tokens[at].attrs |= {"href": link("/files", path=unquote(target)), "title": unquote(target)}
    else:
        tokens[at].attrs |= {"rel": "noopener noreferrer", "target": "_blank", "title": target}
    return renderer.renderToken(tokens, at, options, env)


def _image(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    """Loading it would tell another host what the model put in its address, so it becomes a link."""
    opening = Token("link_open", "a", 1, attrs={"href": tokens[at].attrs["src"]})
    text = Token("text", "", 0, content=f"Image: {tokens[at].content or tokens[at].attrs['src']}")
    return f"{_link(renderer, [opening], 0, options, env)}{renderer.text([text], 0, options, env)}</a>"


def _cell(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> Any:
    if style := tokens[at].attrs.pop("style", None):  # the content security policy forbids inline styles
        tokens[at].attrs["class"] = str(style).replace("text-align:", "align-")
    return renderer.renderToken(tokens, at, options, env)


_parser = _Parser("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_parser.core.ruler.push("boxes", _tick_boxes)
_parser.core.ruler.push("links", _link_bare)
for _name, _rule in {"link_open": _link, "image": _image, "th_open": _cell, "td_open": _cell}.items():
    _parser.add_render_rule(_name, _rule)


def to_html(text: str) -> str:
    html: str = _parser.render(text)
    return html


def as_words(text: str) -> str:
    """Drops the markup, for a line in a list."""
    blocks = (token.children or [token] for token in _parser.parse(text))
    return " ".join(
        " ".join(
            "".join(each.content or " " * each.type.endswith("break") for each in block) for block in blocks
        ).split()
    )


def each_to_html(texts: list[str]) -> list[str]:
    return [to_html(text) for text in texts]


async def rendered(texts: list[str]) -> list[str]:
    run = asyncio.to_thread if sum(map(len, texts)) <= _IN_THREAD_CHARS else offload
    return await run(each_to_html, texts)


class Growing:
    """An answer that is still being written. Only its short tail is ever rendered again, so the cost is linear."""

    def __init__(self) -> None:
        self._tail = ""

    def extend(self, text: str) -> tuple[str, str]:
        """Returns the HTML that has just become final, and the HTML of the tail."""
        settled = []
        for at in range(0, len(text), _TAIL_CHARS):
            self._tail += text[at : at + _TAIL_CHARS]
            while final := self._take_final():
                settled.append(to_html(final))
        return "".join(settled), to_html(self._tail)

    def _take_final(self) -> str:
        tail = self._tail
        whole_lines = tail[: tail.rfind("\n") + 1]  # half a line can still turn out to continue the block before it
        blocks = [token for token in _parser.parse(whole_lines) if token.level == 0 and token.map]
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", whole_lines)
        if len(blocks) > 1 and blocks[-1].map:
            cut, reopening = sum(map(len, lines[: blocks[-1].map[0]])), ""
        elif len(tail) > _TAIL_CHARS:  # one huge block is cut too; the stored answer will show it whole
            cut = len(whole_lines) if len(whole_lines) > _TAIL_CHARS // 2 else tail.rfind(" ", 100) + 1 or len(tail)
            reopening = f"{blocks[0].markup[:20]}\n" if blocks and blocks[0].type == "fence" else ""
        else:
            return ""
        self._tail = reopening + tail[cut:]
        return tail[:cut]
