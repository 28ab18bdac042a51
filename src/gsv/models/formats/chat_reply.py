"""Reads Chat Completions replies, in the many dialects that compatible servers speak."""

from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from gsv.models.codec import decode, is_json_object
from gsv.models.errors import Failure
from gsv.models.formats.encoder import Json
from gsv.models.formats.error_body import failure_in_reply
from gsv.models.formats.reader import (
    CallDraft,
    CostReport,
    Ending,
    OnDelta,
    Reader,
    arguments_text,
    check_parts,
    not_an_answer,
)
from gsv.models.messages import Usage

_ENDINGS: dict[str, Ending] = {"length": "length", "model_length": "length", "content_filter": "filtered"}
_GIVING_UP = ("error", "insufficient_system_resource", "function_call_filter")
_STREAMED_DETAIL_FIELDS = ("text", "summary")
_LONGEST_NAME = 1000
_MOST_REREAD_CHARACTERS = 2**25  # or arguments full of `}{` would take time in the square of their length


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _CallFragment(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Part(Struct):
    type: str | None = None
    text: str | None = None
    thinking: "str | list[_Part] | None" = None


class _Delta(Struct):
    # Workers AI sends a token that reads as JSON, such as 4, as that value.
    content: str | list[_Part] | int | float | bool | Json | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: list[Json] | None = None
    extra_content: Any = None
    tool_calls: list[_CallFragment] | None = None
    function_call: _Function | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    error: Any = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(CostReport):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: int | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


class _Detail(Struct):
    fields: Json
    pieces: dict[str, list[str]] = {}  # holds its streamed fields

    def whole(self) -> Json:
        return self.fields | {key: "".join(pieces) for key, pieces in self.pieces.items()}


_decoder = Decoder(_Chunk)


class ChatReader(Reader):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._reasoning_field: str | None = None
        self._details: list[_Detail] = []
        self._latest_details: dict[str, _Detail] = {}
        self._reread_characters = 0
        self._extra_content: Any = None
        self._latest_at_index: dict[int | None, CallDraft] = {}
        self._by_index_and_id: dict[tuple[int | None, str], CallDraft] = {}

    def read_event(self, payload: bytes) -> None:
        if payload == b"[DONE]":
            self.ending = self.ending or "complete"
            self.is_closed = True
        elif payload.startswith(b"{"):
            self._read_chunk(decode(_decoder, payload))

    def read_document(self, payload: bytes) -> None:
        chunk = decode(_decoder, payload)
        self._read_chunk(chunk)
        if not chunk.choices:
            raise not_an_answer()
        self.ending = self.ending or "complete"

    def _read_chunk(self, chunk: _Chunk) -> None:
        if chunk.usage:
            self._usage = _usage(chunk.usage) or self._usage
            self._read_cost(chunk.usage)
        if chunk.error:
            raise failure_in_reply(chunk.error)
        if not chunk.choices:
            return
        choice = chunk.choices[0]
        if choice.error:
            raise failure_in_reply(choice.error)
        if choice.delta:
            self._read_delta(choice.delta)
        elif choice.message:
            for position, call in enumerate(choice.message.tool_calls or ()):
                call.index = position
            self._read_delta(choice.message)
        if choice.finish_reason:
            reason = choice.finish_reason.partition(":")[0]  # Gemini adds its own, as in "content_filter: SAFETY"
            if reason in _GIVING_UP:
                message = f"it gave up in the middle of the answer: {choice.finish_reason}"
                raise Failure(message, kind="unavailable", should_retry=True)
            self.ending = _ENDINGS.get(reason, self.ending or "complete")

    def _read_delta(self, delta: _Delta) -> None:
        if thinking := arguments_text(delta.reasoning_content):  # some servers fill both fields with the same text
            self._reasoning_field = "reasoning_content"
        elif thinking := arguments_text(delta.reasoning):
            self._reasoning_field = "reasoning"
        self._emit("thinking", thinking)
        for detail in delta.reasoning_details or ():
            self._merge_detail(detail)
        if isinstance(delta.content, list):
            self._read_parts(delta.content)
        else:
            self._emit_content(arguments_text(delta.content))
        self._emit("text", delta.refusal)
        self._is_refusal |= bool(delta.refusal)
        self._extra_content = delta.extra_content or self._extra_content
        for fragment in delta.tool_calls or ():
            self._read_call(fragment)
        if delta.function_call and not delta.tool_calls:
            self._read_call(_CallFragment(function=delta.function_call))

    def _read_parts(self, parts: list[_Part]) -> None:
        for part in parts:
            if isinstance(part.thinking, list):
                self._emit("thinking", "".join(piece.text or "" for piece in part.thinking))
            else:
                self._emit("thinking", part.thinking)
            if part.type in ("thinking", "reasoning", "reasoning_text"):
                self._emit("thinking", part.text)
            else:
                self._emit_content(part.text)

    def _merge_detail(self, fragment: Json) -> None:
        """Join OpenRouter's fragments. Entries of different types can share an index; encrypted ones come whole."""
        self._count("".join(str(fragment.get(key) or "") for key in (*_STREAMED_DETAIL_FIELDS, "data")))
        identity = repr((fragment.get("type"), fragment.get("index")))
        detail = self._latest_details.get(identity)
        if detail is None or (detail.fields.get("data") and fragment.get("data")):
            detail = self._latest_details[identity] = _Detail(dict(fragment))
            self._details.append(detail)
            check_parts(self._details)
        for key, value in fragment.items():
            if key in _STREAMED_DETAIL_FIELDS and value:
                detail.pieces.setdefault(key, []).append(str(value))
            elif value:
                detail.fields[key] = value

    def _read_call(self, fragment: _CallFragment) -> None:
        function = fragment.function or _Function()
        name, arguments = function.name or "", arguments_text(function.arguments)
        call = self._continued_call(fragment, name, arguments)
        if call is None:
            if not (fragment.id or name or arguments or fragment.extra_content):
                return
            call = self._start_call(fragment.id, name)
        elif self._begins_another_call(call, name, arguments):
            if fragment.id and arguments.strip() == call.arguments and name in ("", call.name):
                return  # the finished call, sent once more
            call = self._start_call(fragment.id, name or call.name)
        elif name != call.name and len(call.name) < _LONGEST_NAME:
            self._count(name)
            call.name += name
        call.id = call.id or fragment.id or ""
        call.extra_content = fragment.extra_content or call.extra_content
        self._add_arguments(call, arguments)
        self._latest_at_index[fragment.index] = self._by_index_and_id[fragment.index, call.id] = call

    def _begins_another_call(self, call: CallDraft, name: str, arguments: str) -> bool:
        if not call.fragments:
            return False
        if name and call.name and name != call.name:
            return True
        might_be_whole = arguments.lstrip().startswith("{") and call.fragments[-1].rstrip()[-1:] in ("}", "")
        if not might_be_whole or self._reread_characters > _MOST_REREAD_CHARACTERS:
            return False
        self._reread_characters += len(so_far := call.arguments) + 10 * len(call.fragments)
        return is_json_object(so_far)

    def _continued_call(self, fragment: _CallFragment, name: str, arguments: str) -> CallDraft | None:
        """Servers reuse indexes, leave them out, and leave out or repeat ids, so neither can be trusted alone."""
        newest = self._calls[-1] if self._calls else None
        latest = newest if fragment.index is None else self._latest_at_index.get(fragment.index)
        if not fragment.id:
            return latest if latest or name or arguments else newest  # a signature can come in a delta of its own
        if known := self._by_index_and_id.get((fragment.index, fragment.id)):
            return known
        return latest if arguments and not name else None

    def _replay_state(self) -> Json:
        fields = {"reasoning_details": [each.whole() for each in self._details], "extra_content": self._extra_content}
        extras = [call.extra_content for call in self._calls]
        state = {
            "text_field": self._reasoning_field,
            "fields": {name: value for name, value in fields.items() if value},
            "call_extras": extras if any(extras) else None,
        }
        return {name: value for name, value in state.items() if value}


def _usage(usage: _Usage) -> Usage | None:
    prompt_tokens = usage.prompt_tokens or 0
    # Gemini counts thinking only in the total.
    output_tokens = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt_tokens)
    if not prompt_tokens and not output_tokens:
        return None
    details = usage.prompt_tokens_details or _PromptDetails()
    cached_tokens = details.cached_tokens or usage.prompt_cache_hit_tokens or 0
    return Usage(prompt_tokens, output_tokens, cached_tokens, details.cache_write_tokens or 0)
