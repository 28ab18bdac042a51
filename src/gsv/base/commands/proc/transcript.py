"""Messages as plain text or Markdown."""

from collections.abc import Iterable
from textwrap import indent

import msgspec

from gsv.base.commands.text import fenced, moment, one_line
from gsv.protocol.proc import HistoryMessage

_BRIEF_CHARS = 2000


def _heading(message: HistoryMessage) -> str:
    notes = (
        message.tool_name,
        message.sender and f"from {message.sender}",
        message.is_error and "(failed)",
        message.stopped and "(stopped)",
        message.images and f"(images: {message.images})",
    )
    return " ".join([f"#{message.id}", message.role, *(str(n) for n in notes if n), f"at {moment(message.timestamp)}"])


def _calls(message: HistoryMessage) -> list[str]:
    return [f"{call.name} {msgspec.json.encode(call.args).decode()}" for call in message.tool_calls or []]


def as_text(message: HistoryMessage, *, full: bool) -> str:
    """The body is indented, so that no text in it can pose as the next message."""

    def brief(text: str) -> str:
        if full or len(text) <= _BRIEF_CHARS:
            return text
        return f"{text[:_BRIEF_CHARS]}\n[{len(text) - _BRIEF_CHARS} more characters: proc show {message.id}]"

    parts = [
        f"(thinking) {message.thinking}" if full and message.thinking else "",
        brief(message.content) if message.role == "toolResult" else message.content,
        *(f"→ {brief(call)}" for call in _calls(message)),
    ]
    return "\n".join([_heading(message), *(indent(part.rstrip(), "  ") for part in parts if part)])


def as_markdown(message: HistoryMessage) -> str:
    parts = [
        f"## {_heading(message)}",
        indent(message.thinking or "", "> ", lambda line: True),
        fenced(message.content.rstrip()) if message.role == "toolResult" else message.content,
        *map(fenced, _calls(message)),
    ]
    return "\n\n".join(part for part in parts if part)


def chat_as_markdown(title: str, agent: str, messages: Iterable[HistoryMessage]) -> str:
    """Writes a chat for people to read: who said what, and which files passed, with no tool calls."""
    parts, speaker = [f"# {one_line(title)}"], ""
    for message in messages:
        said = message.content if message.role == "assistant" else message.typed if message.role == "user" else ""
        lines = [said.strip(), *(f"File: {file.path}" for file in message.files)]
        if not any(lines):
            continue
        if (name := message.sender or ("You" if message.role == "user" else agent)) != speaker:
            parts.append(f"## {(speaker := name)}")
        parts += filter(None, lines)
    return "\n\n".join(parts) + "\n"
