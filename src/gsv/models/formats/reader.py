"""What the reply readers share: collecting deltas and turning them into a safe `Reply`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sized
from secrets import token_hex
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple

from gsv.models.codec import clean_text, clean_tree, encode, is_json_object, join_surrogates
from gsv.models.errors import Failure
from gsv.models.formats.think_tags import ThinkTagSplitter, split_unopened
from gsv.models.messages import AssistantMessage, Channel, Reasoning, Receipt, Reply, ToolCall, Usage

OnDelta = Callable[[Channel, str], None]
Ending = Literal["complete", "length", "filtered"]

MAX_REPLY_CHARACTERS = 4 * 2**20
MAX_CALLS = 512
MAX_PARTS = 4096  # blocks, items or reasoning details
_MAX_TOKENS = 10**9
_MAX_USD = 10**6
_QUOTED_ARGUMENT_CHARACTERS = 200
_CUT_FAULT = "This call was cut off by the output limit and did not run. Do the work in smaller pieces."


class CallDraft(Struct):
    id: str = ""
    name: str = ""
    fragments: list[str] = []  # msgspec copies an empty default
    extra_content: Any = None

    @property
    def arguments(self) -> str:
        return join_surrogates("".join(self.fragments)).strip()


class CostReport(Struct):
    """What OpenRouter adds to the usage, in every format. Other servers put other things under these names."""

    cost: Any = None
    is_byok: Any = None
    cost_details: Any = None


class Reader(ABC):
    def __init__(self, on_delta: OnDelta) -> None:
        self._receipt: Receipt | None = None
        self.is_closed = False  # nothing of use can follow
        self.ending: Ending | None = None
        self._on_delta = on_delta
        self._parts: dict[Channel, list[str]] = {"text": [], "thinking": []}
        self._calls: list[CallDraft] = []
        self._usage: Usage | None = None
        self.characters = 0
        self._is_refusal = False
        self._think_tags = ThinkTagSplitter()
        self._has_content = False
        self.closed_unopened_reasoning = False  # which only the reply's end showed
        self.reported_usd: float | None = None

    @property
    def has_begun(self) -> bool:
        """From here on, the provider bills the attempt."""
        return bool(self.characters or self._usage or self.ending)

    @property
    def usage(self) -> Usage | None:
        return self._usage and Usage(*(min(max(count, 0), _MAX_TOKENS) for count in astuple(self._usage)))

    def written(self) -> str:
        arguments = (fragment for call in self._calls for fragment in call.fragments)
        return "".join([*self._parts["text"], *self._parts["thinking"], *arguments])

    @abstractmethod
    def read_event(self, payload: bytes) -> None: ...

    @abstractmethod
    def read_document(self, payload: bytes) -> None:
        """Read the whole answer of a server that did not stream."""

    @abstractmethod
    def _replay_state(self) -> Any:
        """Returns what the matching encoder needs to send this reply back. It is falsy when there is nothing."""

    def reply(self, origin: str) -> Reply:
        if self.ending is None:
            raise Failure("the stream ended before the answer did", kind="unavailable", should_retry=True)
        self._emit(*self._think_tags.finish())
        state, text, thinking = self._replay_state(), "".join(self._parts["text"]), "".join(self._parts["thinking"])
        if not thinking and (parted := split_unopened(text)):
            (thinking, text), self.closed_unopened_reasoning = parted, True
        message = AssistantMessage(
            text=clean_text(text),
            thinking=clean_text(thinking),
            calls=self._finished_calls(),
            reasoning=Reasoning(origin, clean_tree(state)) if state else None,
        )
        return Reply(message, self.usage, self.ending == "length", self._receipt, self._is_refusal)

    def _read_cost(self, report: CostReport) -> None:
        parts = [report.cost]
        if report.is_byok and isinstance(report.cost_details, dict):  # then `cost` is only the router's fee
            parts.append(report.cost_details.get("upstream_inference_cost"))
        if all(type(part) in (int, float) and 0 <= part <= _MAX_USD for part in parts):
            self.reported_usd = sum(parts)

    def _emit_content(self, content: str | None) -> None:
        """Content is the answer, but for any reasoning that the server has left in it."""
        if content:
            self._has_content = True
            for channel, text in self._think_tags.feed(content):
                self._emit(channel, text)

    def _emit(self, channel: Channel, text: str | None) -> None:
        if text:
            self._count(text)
            self._parts[channel].append(text)
            self._on_delta(channel, clean_text(text))

    def _start_call(self, call_id: str | None, name: str | None) -> CallDraft:
        if len(self._calls) == MAX_CALLS:
            raise Failure(f"it sent more than {MAX_CALLS} tool calls in one reply", kind="endpoint")
        call = CallDraft(call_id or "", name or "")
        self._count(call.id + call.name)
        self._calls.append(call)
        return call

    def _add_arguments(self, call: CallDraft, fragment: str | None) -> None:
        if fragment:
            self._count(fragment)
            call.fragments.append(fragment)

    def _count(self, text: str) -> None:
        self.characters += len(text)
        if self.characters > MAX_REPLY_CHARACTERS:
            raise Failure(f"it sent a reply of more than {MAX_REPLY_CHARACTERS:,} characters", kind="endpoint")

    def _finished_calls(self) -> tuple[ToolCall, ...]:
        calls: dict[str, ToolCall] = {}
        for draft in self._calls:
            call_id = clean_text(draft.id)
            if not call_id or call_id in calls:
                call_id = f"call_{token_hex(8)}"
            arguments = draft.arguments or "{}"
            # Even arguments that parse may be only the start of what the model meant to send.
            fault = _CUT_FAULT if self.ending == "length" and draft is self._calls[-1] else None
            fault = fault or _malformation(draft.name, arguments)
            calls[call_id] = ToolCall(call_id, clean_text(draft.name) or "unnamed", "{}" if fault else arguments, fault)
        return tuple(calls.values())


def arguments_text(arguments: Any) -> str:
    """Some servers send the object itself in place of its JSON text."""
    if arguments is None:
        return ""
    return arguments if isinstance(arguments, str) else encode(arguments).decode()


def check_parts(parts: Sized) -> None:
    if len(parts) > MAX_PARTS:
        raise Failure(f"it sent a reply of more than {MAX_PARTS} parts", kind="endpoint")


def not_an_answer() -> Failure:
    return Failure("its answer is not in the format that the URL's path selects", kind="endpoint")


def _malformation(name: str, arguments: str) -> str | None:
    if not name:
        return "This call named no tool and did not run."
    if not is_json_object(arguments):
        start = clean_text(arguments[:_QUOTED_ARGUMENT_CHARACTERS])
        return f"This call did not run, because its arguments are not a valid JSON object. They began: {start}"
    return None
