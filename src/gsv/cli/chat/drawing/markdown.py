"""Markdown that arrives in pieces. A finished block is drawn once, so a long answer takes linear time."""

import re
import sys

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Markdown
from rich.segment import Segment
from rich.syntax import Syntax

from gsv.base.commands.text import harmless

_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
# Rich drops whatever parses as HTML, such as the <T> of List<T>, and link definitions, which no other block would see.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("reference")


class _BareCode(CodeBlock):
    """It has no padding or background, so that it can be copied from the screen."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True)


class _Markdown(Markdown):
    elements = Markdown.elements | {"fence": _BareCode, "code_block": _BareCode}

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(source)


def draw(console: Console, source: str) -> list[list[Segment]]:
    """Lines for the screen, with no blank ones around them."""
    lines = console.render_lines(_Markdown(harmless(source)), pad=False)
    filled = [number for number, line in enumerate(lines) if any(segment.text.strip() for segment in line)]
    # Once more, because an entity such as &#x202e; becomes a character only now.
    return [
        [Segment(harmless(segment.text), segment.style) for segment in line]
        for line in (lines[filled[0] : filled[-1] + 1] if filled else [])
    ]


class Blocks:
    """Cuts streamed text into finished blocks and an open tail."""

    def __init__(self) -> None:
        self._finished: list[str] = []
        self._lines: list[str] = []  # the whole lines of the open block
        self._partial: list[str] = []  # the pieces of the line being written
        self._fence = ""  # the marker of the open code fence
        self._fence_at = 0  # this is the fence's place in _lines

    def feed(self, delta: str) -> list[str]:
        """Take more text, and return the blocks that it finishes."""
        already = len(self._finished)
        *whole, rest = delta.split("\n")
        for end in whole:
            self._add_line("".join([*self._partial, end, "\n"]))
            self._partial.clear()
        self._partial.append(rest)
        return self._finished[already:]

    def _add_line(self, line: str) -> None:
        if not self._fence and not line[0].isspace() and self._lines and not self._lines[-1].strip():
            self._finished.append("".join(self._lines))
            self._lines.clear()
        if marker := _FENCE.match(line):
            if not self._fence:
                self._fence, self._fence_at = marker[1], len(self._lines)
            elif marker[1].startswith(self._fence) and line.strip() == marker[1]:
                self._fence = ""
        self._lines.append(line)

    def tail(self, max_lines: int = sys.maxsize, max_chars: int = sys.maxsize) -> str:
        """Returns the open block, or as much of its end as a screen can show."""
        first = max(0, len(self._lines) - max_lines)
        opening = self._lines[self._fence_at] if self._fence and self._fence_at < first else ""
        return opening + "".join([*self._lines[first:], *self._partial])[-max_chars:]

    def remainder(self, whole: str) -> str:
        """Returns what is left to draw of the stored reply. If pieces were missed, that is all of it."""
        return whole.lstrip().removeprefix("".join(self._finished).lstrip())
