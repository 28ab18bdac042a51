from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from gsv.models.codec import clean_text, decode
from gsv.models.formats.encoder import Json
from gsv.models.formats.error_body import failure_in_reply
from gsv.models.formats.reader import (
    CallDraft,
    CostReport,
    OnDelta,
    Reader,
    arguments_text,
    check_parts,
    not_an_answer,
)
from gsv.models.messages import Channel, Receipt, Usage

_DELTA_CHANNELS: dict[str, Channel] = {
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
}


class _Part(Struct):
    text: str | None = None
    refusal: str | None = None


class _Item(Struct):
    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None
    phase: str | None = None


class _InputDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(CostReport):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _InputDetails | None = None


class _IncompleteDetails(Struct):
    reason: str | None = None


class _Response(Struct):
    id: Any = None
    store: Any = None
    previous_response_id: Any = ""  # absent, which is not null
    status: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    incomplete_details: _IncompleteDetails | None = None
    error: Any = None


class _Event(Struct):
    type: str = ""
    delta: Any = None
    output_index: int | None = None
    item_id: str | None = None
    item: _Item | None = None
    response: _Response | None = None
    error: Any = None
    code: Any = None
    message: Any = None


_event_decoder = Decoder(_Event)
_response_decoder = Decoder(_Response)


class ResponsesReader(Reader):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._done: list[tuple[int, _Item]] = []
        self._items: list[_Item] = []
        self._streamed_calls: dict[int | str | None, CallDraft] = {}

    def read_event(self, payload: bytes) -> None:
        if not payload.startswith(b"{"):
            return
        event = decode(_event_decoder, payload)
        if event.type == "response.output_text.delta":
            self._emit_content(arguments_text(event.delta))
        elif channel := _DELTA_CHANNELS.get(event.type):
            self._emit(channel, arguments_text(event.delta))
            self._is_refusal |= event.type == "response.refusal.delta"
        elif event.type == "response.function_call_arguments.delta":
            if call := self._streamed_calls.get(_position(event, event.item_id)):
                self._add_arguments(call, arguments_text(event.delta))
        elif event.type == "response.reasoning_summary_part.added" and self._parts["thinking"]:
            self._emit("thinking", "\n\n")
        elif event.type == "response.output_item.added" and event.item:
            if event.item.type == "function_call":
                call = self._start_call(event.item.call_id, event.item.name)
                self._streamed_calls[_position(event, event.item.id)] = call
            elif event.item.type == "message" and self._parts["text"]:
                self._emit("text", "\n\n")
        elif event.type == "response.output_item.done" and event.item:
            self._done.append((event.output_index or 0, event.item))
            check_parts(self._done)
        elif event.type in ("response.completed", "response.incomplete", "response.failed"):
            response = event.response or _Response()
            if event.type != "response.completed" or not response.status:
                response.status = event.type.removeprefix("response.")
            self._finish(response)
        elif event.type == "error" or event.error:
            raise failure_in_reply(event.error or {"code": event.code, "message": event.message})

    def read_document(self, payload: bytes) -> None:
        response = decode(_response_decoder, payload)
        if response.output is None and not response.error:
            raise not_an_answer()
        self._finish(response)

    def _finish(self, response: _Response) -> None:
        if usage := response.usage:
            details = usage.input_tokens_details or _InputDetails()
            cached = details.cached_tokens or 0, details.cache_write_tokens or 0
            self._usage = Usage(usage.input_tokens or 0, usage.output_tokens or 0, *cached)
            self._read_cost(usage)
        if response.error or response.status == "failed":
            raise failure_in_reply(response.error or "the response failed")
        done = [item for _, item in sorted(self._done, key=lambda entry: entry[0])]
        self._items = max(done, response.output or [], key=len)
        self._settle_calls()
        if not self._parts["thinking"]:
            self._emit("thinking", self._text_of("reasoning"))
        if not (self._has_content or self._parts["text"]):
            self._emit_content(self._text_of("message"))
        self._is_refusal |= any(part.refusal for item in self._items for part in item.content or ())
        if response.store is not False and response.id and isinstance(response.id, str):
            follows_nothing = response.previous_response_id is None
            self._receipt = Receipt(clean_text(response.id), response.store is True, follows_nothing)
        self.ending, self.is_closed = "complete", True
        if response.status == "incomplete":
            reason = response.incomplete_details and response.incomplete_details.reason
            self.ending = "filtered" if reason == "content_filter" else "length"

    def _settle_calls(self) -> None:
        """Finished items are the authority. Deltas matter only for a call that never finished."""
        streamed, self._calls = self._calls, []
        self.characters -= sum(len(fragment) for call in streamed for fragment in call.fragments)
        for item in self._items:
            if item.type == "function_call":
                self._add_arguments(self._start_call(item.call_id, item.name), arguments_text(item.arguments))
        finished_ids = {call.id for call in self._calls}
        if len(streamed) > len(self._calls):
            self._calls += [call for call in streamed if call.id not in finished_ids]

    def _text_of(self, item_type: str) -> str:
        return "\n\n".join(text for item in self._items if item.type == item_type and (text := _text(item)))

    def _replay_state(self) -> list[Json]:
        thoughts = [item for item in self._items if item.type == "reasoning"]
        # With nothing stored, an id alone finds nothing, and an item's id is refused without its reasoning.
        is_whole = bool(thoughts) and all(item.encrypted_content or item.content for item in thoughts)
        if not is_whole and not any(item.phase for item in self._items):
            return []
        layout = []
        for item in self._items:
            identity = {"id": item.id} if is_whole and item.id else {}
            if item.type == "reasoning" and is_whole:
                layout.append(identity | _reasoning_item(item))
            elif item.type == "message" and _text(item):
                layout.append(identity | _message_item(item, has_id=bool(identity)))
            elif item.type == "function_call":
                layout.append(identity | {"type": "function_call"})
        if self._parts["text"] and not self._text_of("message"):  # the message item never finished
            layout.append({"type": "message", "role": "assistant", "content": "".join(self._parts["text"])})
        return layout


def _position(event: _Event, item_id: str | None) -> int | str | None:
    return item_id if event.output_index is None else event.output_index


def _text(item: _Item) -> str:
    return "".join(part.text or part.refusal or "" for part in item.summary or item.content or ())


def _reasoning_item(item: _Item) -> Json:
    summary = [{"type": "summary_text", "text": part.text or ""} for part in item.summary or ()]
    replayed: Json = {"type": "reasoning", "summary": summary}
    if item.content:
        replayed["content"] = [{"type": "reasoning_text", "text": part.text or ""} for part in item.content]
    if item.encrypted_content:
        replayed["encrypted_content"] = item.encrypted_content
    return replayed


def _message_item(item: _Item, has_id: bool) -> Json:
    replayed: Json = {"type": "message", "role": "assistant", "content": _text(item)}
    if has_id:
        replayed["content"] = [{"type": "output_text", "text": _text(item), "annotations": []}]
        replayed["status"] = "completed"
    if item.phase:
        replayed["phase"] = item.phase
    return replayed
