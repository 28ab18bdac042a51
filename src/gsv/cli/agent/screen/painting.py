"""Rich lays text out, and prompt_toolkit puts it on the screen."""

from collections.abc import Callable
from functools import lru_cache

from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import UIContent, UIControl
from rich.color import Color
from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from gsv.base.commands.text import harmless

Line = StyleAndTextTuples

_HUES = ("red", "green", "yellow", "blue", "magenta", "cyan")
_ANSI = ("black", *_HUES, "gray", "brightblack", *(f"bright{hue}" for hue in _HUES), "white")
_THEME = Theme({"markdown.code": "cyan"})  # no background, which would clash with a light terminal


@lru_cache(maxsize=4)
def console_for(width: int) -> Console:
    return Console(width=width, height=1000, markup=False, emoji=False, highlight=False, theme=_THEME)


def _colour(colour: Color | None, prefix: str) -> str:
    if colour is None or colour.is_default:
        return ""
    is_named = colour.number is not None and colour.number < len(_ANSI)
    return prefix + (f"ansi{_ANSI[colour.number or 0]}" if is_named else colour.get_truecolor().hex)


@lru_cache(maxsize=512)
def _style(style: Style | None) -> str:
    if style is None:
        return ""
    marks = [name for name in ("bold", "dim", "italic", "underline", "reverse", "strike") if getattr(style, name)]
    return " ".join([*marks, _colour(style.color, "fg:"), _colour(style.bgcolor, "bg:")])


def to_lines(drawn: list[list[Segment]]) -> list[Line]:
    return [[(_style(segment.style), segment.text) for segment in line] for line in drawn]


def paint(content: RenderableType, width: int) -> list[Line]:
    return to_lines(console_for(width).render_lines(content, pad=False))


def plain(text: str, style: str = "") -> Text:
    """The text wraps, so that none of it is hidden."""
    return Text(harmless(text).expandtabs(4), style, overflow="fold")


def clipped(text: str, style: str = "") -> Text:
    return Text(harmless(text).expandtabs(4), style, no_wrap=True, overflow="ellipsis")


def hanging(*rows: tuple[Text, Text]) -> Table:
    """Each row's text wraps beside its mark."""
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(ratio=1)
    grid.expand = True
    for row in rows:
        grid.add_row(*row)
    return grid


class Painted(UIControl):
    """It is as tall as what `draw` gives for the width."""

    def __init__(self, draw: Callable[[int], RenderableType]) -> None:
        self._draw = draw

    def preferred_height(self, width: int, *_: object) -> int:
        return len(paint(self._draw(width), width))

    def create_content(self, width: int, height: int) -> UIContent:
        lines = paint(self._draw(width), width)
        return UIContent(lines.__getitem__, len(lines))
