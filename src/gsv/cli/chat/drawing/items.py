"""The entries of a transcript that are only text."""

from abc import ABC, abstractmethod

from rich.text import Text

from gsv.cli.chat.drawing import markdown
from gsv.cli.chat.drawing.text import Line, console_for, hanging, paint, plain
from gsv.cli.chat.tool_calls import Excerpt, left_out

_PASTED_LINES = 12
_OPEN_BLOCK_LINES, _OPEN_BLOCK_CHARS = 120, 12_000  # drawn at every frame


class Item(ABC):
    """Its lines are kept until the width changes, or it does."""

    _drawn: tuple[int, bool, list[Line]] | None = None

    def lines(self, width: int, in_full: bool) -> list[Line]:
        """The first is blank, to part it from the item before."""
        if self._drawn is None or self._drawn[:2] != (width, in_full):
            self._drawn = width, in_full, [[], *self._draw(width, in_full)]
        return self._drawn[2]

    def changed(self) -> None:
        self._drawn = None

    @abstractmethod
    def _draw(self, width: int, in_full: bool) -> list[Line]: ...


def more_lines(excerpt: Excerpt) -> Text:
    return Text(f"{excerpt.text} (Ctrl-O)", "dim", no_wrap=True)


class Note(Item):
    def __init__(self, text: str | Text, style: str = "dim") -> None:
        self._text = plain(text, style) if isinstance(text, str) else text

    def _draw(self, width: int, in_full: bool) -> list[Line]:
        return paint(self._text, width)


class Said(Item):
    def __init__(self, text: str) -> None:
        self._lines = text.strip("\n").split("\n")

    def _draw(self, width: int, in_full: bool) -> list[Line]:
        shown = self._lines if in_full else self._lines[:_PASTED_LINES]
        rows = [(Text("> ", "bold cyan"), plain("\n".join(shown), "bold"))]
        if hidden := len(self._lines) - len(shown):
            rows.append((Text(), more_lines(left_out(hidden))))
        return paint(hanging(*rows), width)


class Prose(Item):
    def __init__(self, source: str) -> None:
        self._source = source

    def _draw(self, width: int, in_full: bool) -> list[Line]:
        return markdown.draw(console_for(width), self._source)


class Reply(Item):
    """Markdown as it streams in. Each finished block is drawn once."""

    def __init__(self) -> None:
        self._blocks = markdown.Blocks()
        self._finished: list[Prose] = []

    def feed(self, delta: str) -> None:
        self._finished += map(Prose, self._blocks.feed(delta))
        self.changed()

    def complete(self, whole: str | None) -> None:
        """Takes the stored text, since pieces may have been missed. None keeps what a cancelled reply had said."""
        self._finished = [Prose(whole)] if whole is not None else [*self._finished, Prose(self._blocks.tail())]
        self._blocks = markdown.Blocks()
        self.changed()

    def _draw(self, width: int, in_full: bool) -> list[Line]:
        parts = [*self._finished, Prose(self._blocks.tail(_OPEN_BLOCK_LINES, _OPEN_BLOCK_CHARS))]
        drawn = (part.lines(width, False) for part in parts)
        return [line for lines in drawn if len(lines) > 1 for line in lines][1:]
