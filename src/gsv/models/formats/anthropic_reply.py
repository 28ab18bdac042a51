from typing import Any

from msgspec import Struct, structs, to_builtins
from msgspec.json import Decoder

from gsv.models.codec import decode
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
from gsv.models.messages import Reply, Usage

_ENDINGS: dict[str | None, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filtered",
}


class _Content(Struct):
    """A content block, or a delta to one."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: Any = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    partial_json: str | None = None
    stop_reason: str | None = None


class _Usage(CostReport):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Message(Struct):
    content: list[_Content] | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None
    error: Any = None


class _Event(Struct):
    type: str = ""
    index: int = 0
    message: _Message | str | None = None
    content_block: _Content | None = None
    delta: _Content | str | None = None
    usage: _Usage | None = None
    error: Any = None


class _Block(Struct):
    start: _Content
    call: CallDraft | None = None
    parts: list[str] = []
    signature_parts: list[str] = []


_event_decoder = Decoder(_Event)
_message_decoder = Decoder(_Message)


class AnthropicReader(Reader):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._blocks: list[_Block] = []
        self._block_at: dict[int, _Block] = {}
        self._counts: dict[str, int] = {}

    def read_event(self, payload: bytes) -> None:
        if not payload.startswith(b"{"):
            return
        event = decode(_event_decoder, payload)
        if event.type == "content_block_delta" and isinstance(event.delta, _Content):
            if event.index not in self._block_at:  # the delta implies the start that was left out
                self._start_block(event.index, _Content(type=event.delta.type.removesuffix("_delta")))
            self._extend(self._block_at[event.index], event.delta)
        elif event.type == "content_block_start" and event.content_block:
            self._start_block(event.index, event.content_block)
        elif event.type == "message_start" and isinstance(event.message, _Message):
            self._read_usage(event.message.usage)
        elif event.type == "message_delta":
            self._read_usage(event.usage)
            if isinstance(event.delta, _Content) and event.delta.stop_reason:
                self._finish(event.delta.stop_reason)
        elif event.type == "message_stop":
            if self.ending is None:
                self._finish(None)
            self.is_closed = True
        elif event.type == "error" or event.error:
            raise failure_in_reply(event.error or to_builtins(event.message))

    def read_document(self, payload: bytes) -> None:
        message = decode(_message_decoder, payload)
        if message.error:
            raise failure_in_reply(message.error)
        if message.content is None:
            raise not_an_answer()
        for index, content in enumerate(message.content):
            self._start_block(index, content)
        self._read_usage(message.usage)
        self._finish(message.stop_reason)

    def _start_block(self, index: int, start: _Content) -> _Block:
        block = self._block_at[index] = _Block(start)
        self._blocks.append(block)
        check_parts(self._blocks)
        if start.type == "tool_use":
            block.call = self._start_call(start.id, start.name)
        self._extend(block, start)
        return block

    def _extend(self, block: _Block, content: _Content) -> None:
        if block.call:
            self._add_arguments(block.call, content.partial_json)
        elif text := content.text or content.thinking:
            block.parts.append(text)
            if content.text and block.start.type != "thinking":
                self._emit_content(text)
            else:
                self._emit("thinking", text)
        if content.signature:
            self._count(content.signature)
            block.signature_parts.append(content.signature)

    def _finish(self, stop_reason: str | None) -> None:
        self.ending = _ENDINGS.get(stop_reason, "complete")

    def reply(self, origin: str) -> Reply:
        for block in self._blocks:
            if block.call and not block.call.fragments:  # the arguments came whole
                self._add_arguments(block.call, arguments_text(block.start.input))
        return super().reply(origin)

    def _read_usage(self, usage: _Usage | None) -> None:
        if usage is None:
            return
        self._read_cost(usage)
        self._counts |= {name: count for name, count in structs.asdict(usage).items() if count}  # they are cumulative
        counts = _Usage(**self._counts)
        read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
        self._usage = Usage((counts.input_tokens or 0) + read + written, counts.output_tokens or 0, read, written)

    def _replay_state(self) -> list[Json]:
        layout: list[Json] = []
        for block in self._blocks:
            kind, text, signature = block.start.type, "".join(block.parts), "".join(block.signature_parts)
            if kind == "thinking" and (signature or self.ending == "complete"):  # a cut one has no signature
                layout.append({"type": kind, "thinking": text, "signature": signature})
            elif kind == "redacted_thinking":
                layout.append({"type": kind, "data": block.start.data})
            elif kind == "text" and text.strip():
                layout.append({"type": kind, "text": text})
            elif kind == "tool_use":
                layout.append({"type": kind})
        while layout and "thinking" in layout[-1]["type"]:  # a message may not end with thinking
            layout.pop()
        return layout if any("thinking" in block["type"] for block in layout) else []
