"""Rich lays text out, and prompt_toolkit puts it on the screen."""

from collections.abc import Callable
from functools import lru_cache

from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import UIContent, UIControl
from rich.color import Color
from rich.console import RenderableType
from rich.style import Style

from gsv.cli.chat.drawing.text import Line, paint

_HUES = ("red", "green", "yellow", "blue", "magenta", "cyan")
_ANSI = ("black", *_HUES, "gray", "brightblack", *(f"bright{hue}" for hue in _HUES), "white")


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


def content_of(lines: list[Line]) -> UIContent:
    def fragments(number: int) -> StyleAndTextTuples:
        return [(_style(segment.style), segment.text) for segment in lines[number]]

    return UIContent(fragments, len(lines))


class Painted(UIControl):
    """It is as tall as what `draw` gives for the width."""

    def __init__(self, draw: Callable[[int], RenderableType]) -> None:
        self._draw = draw

    def preferred_height(self, width: int, *_: object) -> int:
        return len(paint(self._draw(width), width))

    def create_content(self, width: int, height: int) -> UIContent:
        return content_of(paint(self._draw(width), width))
