"""History as the items that a page shows: each tool call with its result, and answers as HTML."""

from dataclasses import dataclass, field

from markupsafe import Markup
from msgspec.structs import replace

from gsv.protocol.proc import FileInfo, HistoryMessage, attached_lines
from gsv.server.console import markdown

_MARKDOWN_CHARS = 25_000  # rendered with a page; the browser fetches the rest as it comes into view


@dataclass
class Item:
    message: HistoryMessage
    html: Markup | None = None
    results: dict[str, HistoryMessage] = field(default_factory=dict)

    @property
    def files(self) -> list[FileInfo]:
        return [file for message in (self.message, *self.results.values()) for file in message.files]

    @property
    def is_open(self) -> bool:
        return len(self.results) < len(self.message.tool_calls or ())


async def items_of(messages: list[HistoryMessage], *, in_full: bool = False) -> list[Item]:
    items: list[Item] = []
    callers: dict[str | None, Item] = {}
    for message in messages:
        if message.role == "toolResult" and message.call_id in callers:
            callers[message.call_id].results[str(message.call_id)] = message
        elif message.role == "user" and message.files:  # links stand in for the lines that name them
            items.append(
                Item(replace(message, content=message.content.removesuffix(attached_lines(message.files)).rstrip()))
            )
        else:
            items.append(Item(message))
            callers |= {call.call_id: items[-1] for call in message.tool_calls or ()}
    chosen, room = [], _MARKDOWN_CHARS
    for item in reversed(items):
        if item.message.role == "assistant" and (in_full or len(item.message.content) <= room):
            chosen.append(item)
            room -= len(item.message.content)
    for item, html in zip(chosen, await markdown.rendered([each.message.content for each in chosen]), strict=True):
        item.html = Markup(html)
    return items


def settled_through(messages: list[HistoryMessage], items: list[Item], so_far: int) -> int:
    """Returns the last message up to which no item will change, so that the next fetch can start after it."""
    waiting = next((item.message for item in items if item.is_open), None)
    settled = messages[: messages.index(waiting)] if waiting else messages
    return settled[-1].id if settled else so_far
