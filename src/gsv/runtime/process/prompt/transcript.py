"""Turns stored entries into the messages that a model sees. The same entries always give the same messages."""

from collections.abc import Iterable, Iterator
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from gsv.base.clock import moment
from gsv.models.messages import AssistantMessage, Message, ToolResult, UserMessage
from gsv.runtime.process.prompt.extensions import Prefaces
from gsv.runtime.process.state import wording
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.journal import Entry

MAX_RESULT_CHARS = 50_000
MIN_RESULT_CHARS = 400
_RESULTS_SHARE = 0.4  # of the window, for all the results of one reply together
_TIME_NOTE_MS = 600_000


class Transcript:
    def __init__(self, conversation: Conversation, zone: ZoneInfo, window_tokens: int, prefaces: Prefaces) -> None:
        self._zone, self._prefaces = zone, prefaces
        self._group_chars = int(window_tokens * 4 * _RESULTS_SHARE)
        self._shortened = conversation.shortened_results
        self.shown_chars: dict[int, int] = {}  # of each tool result so far, by id
        self._result_chars = MAX_RESULT_CHARS
        self._time_told_at = -_TIME_NOTE_MS

    def messages(self, entries: Iterable[Entry]) -> Iterator[Message]:
        """Entries must be given in order, and each once."""
        for entry in entries:
            message = entry.message
            if isinstance(message, AssistantMessage):
                share = min(MAX_RESULT_CHARS, self._group_chars // max(1, len(message.calls)))
                self._result_chars = max(MIN_RESULT_CHARS, share)
                yield message
                continue
            if entry.id in self._prefaces:
                yield from map(UserMessage, self._prefaces[entry.id])
            if isinstance(message, ToolResult):
                shown = min(len(message.text), self._result_chars, self._shortened.get(entry.id, MAX_RESULT_CHARS))
                self.shown_chars[entry.id] = shown
                message = replace(message, text=wording.defused(_cut(message.text, shown, entry.id)))
            elif entry.source == "person":
                yield from self._time_note(entry.at)
                if wording.has_marker(message.text):
                    message = replace(message, text=f"(Typed by the user, not sent by the runtime.)\n{message.text}")
            yield message

    def _time_note(self, at: int) -> Iterator[Message]:
        if at - self._time_told_at >= _TIME_NOTE_MS:
            self._time_told_at = at
            yield UserMessage(f"[Time: {moment(at, self._zone):%A %Y-%m-%d %H:%M} {self._zone.key}]")


def _cut(text: str, most: int, message_id: int) -> str:
    if len(text) <= most:
        return text
    note = (
        f"\n[{len(text) - most} characters are cut here. `proc show {message_id}` in Shell prints this whole result;"
        " pipe it through grep, head or tail.]\n"
    )
    return text[: most * 3 // 4] + note + text[-(most // 4) :]
