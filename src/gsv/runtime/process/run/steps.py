"""What a run does next, given only what is stored. No I/O."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from gsv.models.messages import AssistantMessage, Message, ToolCall, ToolResult
from gsv.protocol.phrases import RUNTIME_NOTE
from gsv.runtime.process.prompt import toolset
from gsv.runtime.process.state.outcomes import Ending, failure

WARN_AT_REPEATS = 3
STOP_AT_REPEATS = 5


class CallModel(Struct):
    allow_tools: bool


class RunTool(Struct):
    call: ToolCall


class RefuseTool(Struct):
    call: ToolCall
    why: str


Step = CallModel | RunTool | RefuseTool | Ending


class Progress:
    """A summary of one run's messages, fed one at a time."""

    def __init__(self, max_tools: int, messages: Iterable[Message] = (), setting: str = "ai/max_tools") -> None:
        self.open_calls: list[ToolCall] = []
        self._max_tools, self._setting = max_tools, setting
        self.tools_used = 0
        self._ignored_the_limit = False
        self._known: set[int] = set()
        self._repeats: Counter[int] = Counter()  # since the last call or result that was new
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        if isinstance(message, AssistantMessage):
            self.open_calls = list(message.calls)
            self._ignored_the_limit = bool(message.calls) and self.tools_used >= self._max_tools
        elif isinstance(message, ToolResult):
            pair = _pair(call := self.open_calls.pop(0), message)
            self.tools_used += _cost(call, message)
            if _is_waiting(call, message):
                return
            if pair not in self._known:
                self._known.add(pair)
                self._repeats.clear()
            self._repeats[pair] += 1

    def next_step(self) -> Step:
        limit = f"The limit of {self._max_tools} tool calls in one run ({self._setting}) is reached."
        if self.open_calls:
            call = self.open_calls[0]
            return RunTool(call) if self.tools_used < self._max_tools else RefuseTool(call, f"{limit} Answer now.")
        if self._ignored_the_limit:
            return failure("max_tools", f"{limit} The model kept calling tools instead of answering.")
        if max(self._repeats.values(), default=0) >= STOP_AT_REPEATS:
            return failure(
                "loop", f"The model repeated one call {STOP_AT_REPEATS} times with the same result, so it was stopped."
            )
        return CallModel(allow_tools=self.tools_used < self._max_tools)

    def with_notes(self, result: ToolResult) -> ToolResult:
        """Returns the result of the next open call, with any warning that the model is due."""
        notes = {
            "you repeated this call and got the same result. Try something else, or the run will be stopped.": (
                self._repeats[_pair(self.open_calls[0], result)] + 1 >= WARN_AT_REPEATS
            ),
            "that was the last tool call allowed in this run. Answer now.": (
                _cost(self.open_calls[0], result) and self.tools_used + 1 == self._max_tools
            ),
        }
        added = "".join(f"{RUNTIME_NOTE}{note}]" for note, is_due in notes.items() if is_due)
        return (
            ToolResult(result.call_id, result.name, result.text + added, result.is_error, result.images)
            if added
            else result
        )


def _cost(call: ToolCall, result: ToolResult) -> int:
    """A poll is free, unless it reached no command."""
    return 0 if toolset.is_poll(call) and not (result.is_error and "[Exit status " not in result.text) else 1


def _is_waiting(call: ToolCall, result: ToolResult) -> bool:
    """The command's timeout ends such a repetition."""
    return not result.is_error and toolset.is_poll(call) and toolset.STILL_RUNNING in result.text


def _pair(call: ToolCall, result: ToolResult) -> int:
    return hash((call.name, call.arguments, result.text.partition(RUNTIME_NOTE)[0]))
