"""Turns stored entries into the messages that a model sees. The same entries always give the same messages."""

from collections.abc import Iterable, Iterator
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from gsv.base.clock import moment
from gsv.models.messages import AssistantMessage, Message, ToolResult, UserMessage
from gsv.models.prompt import estimate_tokens
from gsv.runtime.process.prompt.extensions import Prefaces
from gsv.runtime.process.state import wording
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.journal import Entry

MAX_RESULT_CHARS = 50_000
MIN_RESULT_CHARS = 400
_BULKY_CHARS, _POINTER_CHARS = 1000, 120
_RESULTS_SHARE = 0.4  # of the working context, for all the results of one reply together
_TIME_NOTE_MS = 600_000


class Transcript:
    def __init__(self, conversation: Conversation, zone: ZoneInfo, working_tokens: int, prefaces: Prefaces) -> None:
        self._zone, self._prefaces = zone, prefaces
        self._group_chars = int(working_tokens * 4 * _RESULTS_SHARE)
        self._shortened, self._cleared_through = conversation.shortened_results, conversation.cleared_through
        self.shown_chars: dict[int, int] = {}  # of each tool result so far, by id
        self.bulky_tokens: dict[int, int] = {}  # of those that are worth clearing and not cleared yet
        self._result_chars = MAX_RESULT_CHARS
        self._time_told_at = -_TIME_NOTE_MS

    def messages(self, entries: Iterable[Entry]) -> Iterator[Message]:
        """Entries must be given in order, and each once."""
        for entry in map(self.with_pointer, entries):
            message = entry.message
            if isinstance(message, AssistantMessage):
                share = min(MAX_RESULT_CHARS, self._group_chars // max(1, len(message.calls)))
                self._result_chars = max(MIN_RESULT_CHARS, share)
                yield message
                continue
            if entry.id in self._prefaces:
                yield from map(UserMessage, self._prefaces[entry.id])
            if isinstance(message, ToolResult):
                message = replace(message, text=wording.defused(self._result(message.text, entry.id)))
            elif entry.source == "person":
                yield from self._time_note(entry.at)
                if wording.has_marker(message.text):
                    message = replace(message, text=f"(Typed by the user, not sent by the runtime.)\n{message.text}")
            yield message

    def with_pointer(self, entry: Entry) -> Entry:
        """Returns any entry but a cleared result as it is."""
        message = entry.message
        if entry.id > self._cleared_through or not isinstance(message, ToolResult) or len(message.text) <= _BULKY_CHARS:
            return entry
        note = f"[Old result, cleared. `proc show {entry.id}` in Shell on gsv prints it again.]"
        return replace(entry, message=replace(message, text=f"{message.text[:_POINTER_CHARS]}\n{note}"))

    def _result(self, text: str, message_id: int) -> str:
        shown = min(len(text), self._result_chars, self._shortened.get(message_id, MAX_RESULT_CHARS))
        self.shown_chars[message_id] = shown
        text = _cut(text, shown, message_id)
        if shown > _BULKY_CHARS:
            self.bulky_tokens[message_id] = estimate_tokens(text)
        return text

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
