"""The scrolling view of a conversation. Only the items on screen are drawn, so a long one resizes at once."""

from prompt_toolkit.layout import UIContent, UIControl
from prompt_toolkit.mouse_events import MouseEvent, MouseEventType

from gsv.cli.chat.drawing.items import Item
from gsv.cli.chat.drawing.text import Line
from gsv.cli.chat.screen.controls import content_of

Position = tuple[int, int]  # an item, and one of its lines

_WHEEL = {MouseEventType.SCROLL_UP: -3, MouseEventType.SCROLL_DOWN: 3}


class Transcript(UIControl):
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.in_full = False
        self._top: Position | None = None  # None follows the end
        self._width, self.height = 80, 24

    @property
    def has_more_below(self) -> bool:
        return self._top is not None and self._top < self._last_page()

    def replace(self, items: list[Item]) -> None:
        self.items, self._top = items, None

    def follow(self) -> None:
        self._top = None

    def show_from(self, item: Item) -> None:
        """Shows the item's beginning, if it does not fit the screen."""
        self._top = (self.items.index(item), 1)

    def scroll(self, lines: int) -> None:
        last = self._last_page()
        top = self._moved(min(self._top or last, last), lines)
        self._top = top if top < last else None

    def mouse_handler(self, mouse_event: MouseEvent) -> None:
        if mouse_event.event_type in _WHEEL:
            self.scroll(_WHEEL[mouse_event.event_type])

    def create_content(self, width: int, height: int) -> UIContent:
        self._width, self.height = width, height
        last = self._last_page()
        index, skipped = min(self._top or last, last)
        lines: list[Line] = []
        while len(lines) < height and index < len(self.items):
            lines += self._lines(index)[skipped : skipped + height]
            index, skipped = index + 1, 0
        return content_of(lines[:height])

    def _lines(self, index: int) -> list[Line]:
        return self.items[index].lines(self._width, self.in_full)

    def _last_page(self) -> Position:
        return self._moved((len(self.items), 0), -self.height)

    def _moved(self, start: Position, lines: int) -> Position:
        index, line = start[0], start[1] + lines
        while line < 0 and index > 0:
            index -= 1
            line += len(self._lines(index))
        while index < len(self.items) and line >= len(self._lines(index)):
            line -= len(self._lines(index))
            index += 1
        return max((index, line), (0, 1))  # nothing needs parting from the top of the screen
