"""A model's Markdown as HTML that holds no markup of its own, no image and no script."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from gsv.kernel.offload import offload

_IN_THREAD_CHARS = 30_000
_TAIL_CHARS = 3000


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://|mailto:", url, re.IGNORECASE))


def _link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> Any:
    tokens[at].attrs |= {"rel": "noopener noreferrer", "target": "_blank", "title": tokens[at].attrs["href"]}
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
for _name, _rule in {"link_open": _link, "image": _image, "th_open": _cell, "td_open": _cell}.items():
    _parser.add_render_rule(_name, _rule)


def to_html(text: str) -> str:
    html: str = _parser.render(text)
    return html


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
