"""History as the items that a page shows: each tool call with its result, and answers as HTML."""

from collections import defaultdict
from dataclasses import dataclass, field

from markupsafe import Markup
from msgspec.structs import replace

from gsv.protocol import chats
from gsv.protocol.apps import refusal_in
from gsv.protocol.proc import FileInfo, HistoryMessage
from gsv.server.console import markdown

_MARKDOWN_CHARS = 25_000  # rendered with a page; the browser fetches the rest as it comes into view
_ENDINGS = ("failed", "stopped", "undone")
_REFUSALS = {"denied": "denied", "expired": "unanswered", "approval_required": "not-allowed"}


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

    @property
    def run_id(self) -> str | None:
        """Returns its run if it is a step on the way to an answer. What the run did is shown after the last such."""
        message = self.message
        is_end = (
            message.note.kind in _ENDINGS if message.note else message.role == "assistant" and not message.tool_calls
        )
        return None if is_end else message.run_id

    @property
    def mail(self) -> str:
        """Returns what another agent wrote, which the runtime has quoted under a heading."""
        return "\n".join(line[2:] for line in self.message.content.split("\n") if line.startswith("> "))


@dataclass
class RunWork:
    helpers: list[chats.Helper] = field(default_factory=list)
    lines: list[chats.Line] = field(default_factory=list)
    changes: list[chats.Changes] = field(default_factory=list)


def work_by_run(work: chats.WorkResult) -> dict[str, RunWork]:
    by_run: dict[str, RunWork] = defaultdict(RunWork)
    for helper in work.helpers:
        by_run[helper.run_id].helpers.append(helper)
    for line in work.lines:
        by_run[line.run_id].lines.append(line)
    for changes in work.changes:
        by_run[changes.chat_run_id].changes.append(changes)
    return dict(by_run)


def last_steps(items: list[Item]) -> dict[str | None, Item]:
    return {item.run_id: item for item in items}


def outcome_of(result: HistoryMessage | None) -> str:
    if result is None or not result.is_error:
        return "done" if result else "open"
    return _REFUSALS.get(str((refusal_in(result.content) or {}).get("reason")), "failed")


async def items_of(messages: list[HistoryMessage], *, in_full: bool = False) -> list[Item]:
    items: list[Item] = []
    callers: dict[str | None, Item] = {}
    for message in messages:
        if message.role == "toolResult" and message.call_id in callers:
            callers[message.call_id].results[str(message.call_id)] = message
        elif message.role == "user" and message.files:  # links stand in for the lines that name them
            items.append(Item(replace(message, content=message.typed)))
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
