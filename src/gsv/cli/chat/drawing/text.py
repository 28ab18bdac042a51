"""Text that is safe to show, laid out for a width."""

from functools import lru_cache

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from gsv.base.commands.text import harmless

Line = list[Segment]

THEME = Theme({"markdown.code": "cyan"})  # no background, which would clash with a light terminal
_DIFF_STYLES = {"+++": "bold", "---": "bold", "+": "green", "-": "red", "@@": "cyan"}


@lru_cache(maxsize=4)
def console_for(width: int) -> Console:
    return Console(width=width, height=1000, markup=False, emoji=False, highlight=False, theme=THEME)


def paint(content: RenderableType, width: int) -> list[Line]:
    return console_for(width).render_lines(content, pad=False)


def plain(text: str, style: str = "") -> Text:
    """The text wraps, so that none of it is hidden."""
    return Text(harmless(text).expandtabs(4), style, overflow="fold")


def clipped(text: str, style: str = "") -> Text:
    return Text(harmless(text).expandtabs(4), style, no_wrap=True, overflow="ellipsis")


def diff_line(line: str) -> Text:
    return plain(line, next((style for start, style in _DIFF_STYLES.items() if line.startswith(start)), ""))


def hanging(*rows: tuple[Text, Text]) -> Table:
    """Each row's text wraps beside its mark."""
    grid = Table.grid()
    grid.add_column(no_wrap=True)
    grid.add_column(ratio=1)
    grid.expand = True
    for row in rows:
        grid.add_row(*row)
    return grid
