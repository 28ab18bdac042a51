"""Words a run as a chat completion, whole or streamed."""

import asyncio
import time
from collections.abc import AsyncGenerator
from typing import Any

import msgspec
from aiohttp import web

from gsv.kernel.events import Missed
from gsv.protocol.errors import Conflict, Invalid, LimitReached, SyscallError
from gsv.protocol.signals import Finished, Output, Retrying, RunSignal, Stream
from gsv.server.api.exchange import error_body, json_response
from gsv.server.api.following import Paused

Events = AsyncGenerator[RunSignal | Paused | Missed | None]

_KEEP_ALIVE_SECONDS = 15
_STALL_SECONDS = 30
_PREVIEW_CHARS = 2000
_STARTS_AGAIN = "\n\n[The model's reply broke off, and starts again.]"


class _RunFailed(SyscallError):
    code = 502


async def whole(events: Events, model: str, created: int) -> web.Response:
    async for event in events:
        if isinstance(event, Finished | Paused):
            break
    assert isinstance(event, Finished | Paused)
    if error := _failure(event):
        raise error
    message = {"role": "assistant", "content": event.text if isinstance(event, Finished) else _waiting_text(event)}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(event), "logprobs": None}
    head = _head("chat.completion", event.run_id, model, created)
    return json_response(head | {"choices": [choice], "usage": _usage(event), "gsv": _whereabouts(event)})


class Streamer:
    """The headers wait for the first text, so that a run that fails at once gives an HTTP error."""

    def __init__(self, request: web.Request, model: str, created: int, wants_usage: bool) -> None:
        self._request, self._model, self._created, self._wants_usage = request, model, created, wants_usage
        self._response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        )
        self._written_at = time.monotonic()
        self._has_role = self._has_text = False
        self._reply: list[str] = []  # what has been sent of the model's current reply
        self._last_seq, self._has_gap = 0, False  # deltas from another node can be lost
        self._is_behind = False  # whole replies may be missing, so only the final one is still sent

    async def stream(self, events: Events) -> web.StreamResponse:
        try:
            await self._relay(events)
        except SyscallError as error:
            if not self._response.prepared:
                raise
            await self._data(error_body(error))
        return self._response

    async def _relay(self, events: Events) -> None:
        async for event in events:
            self._is_behind |= isinstance(event, Missed)
            if self._is_behind and not isinstance(event, Finished | Paused):
                event = None
            if isinstance(event, Stream):
                self._has_gap |= event.seq not in (1, self._last_seq + 1)
                self._last_seq = event.seq
            match event:
                case Stream() if self._has_gap:
                    pass
                case Stream() if event.event.type == "text_delta":
                    await self._text(event.run_id, event.event.delta)
                case Stream():
                    await self._chunk(event.run_id, {"reasoning_content": event.event.delta})
                case Output() | Retrying():
                    await self._end_reply(event)
                case Finished() | Paused():
                    await self._finish(event)
                case _ if time.monotonic() - self._written_at > _KEEP_ALIVE_SECONDS:
                    await self._write(b": working\n\n")

    async def _end_reply(self, event: Output | Retrying) -> None:
        if isinstance(event, Retrying) and self._reply:  # what was sent cannot be taken back
            await self._text(event.run_id, _STARTS_AGAIN)
        elif isinstance(event, Output) and event.text.startswith(sent := "".join(self._reply)):
            await self._text(event.run_id, event.text[len(sent) :])  # all of it, if ai/generation/streaming is off
        self._reply, self._has_gap = [], False

    async def _finish(self, event: Finished | Paused) -> None:
        if error := _failure(event):
            raise error
        if isinstance(event, Paused):
            await self._text(event.run_id, _waiting_text(event))
        elif self._is_behind:
            await self._send_rest(event)
        await self._chunk(event.run_id, {}, _finish_reason(event), gsv=_whereabouts(event))
        if self._wants_usage:
            await self._data(self._head(event.run_id) | {"choices": [], "usage": _usage(event)})
        await self._write(b"data: [DONE]\n\n")

    async def _send_rest(self, event: Finished) -> None:
        if not event.text.startswith(sent := "".join(self._reply)):
            await self._text(event.run_id, _STARTS_AGAIN)
            self._reply, sent = [], ""
        await self._text(event.run_id, event.text[len(sent) :])

    async def _text(self, run_id: str, text: str) -> None:
        if text:
            gap = "\n\n" if self._has_text and not self._reply else ""
            self._has_text = True
            self._reply.append(text)
            await self._chunk(run_id, {"content": gap + text})

    async def _chunk(self, run_id: str, delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> None:
        if not self._has_role:
            self._has_role, delta = True, {"role": "assistant", "content": ""} | delta
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        await self._data(self._head(run_id) | {"choices": [choice]} | more)

    def _head(self, run_id: str) -> dict[str, Any]:
        return _head("chat.completion.chunk", run_id, self._model, self._created)

    async def _data(self, value: object) -> None:
        await self._write(b"data: " + msgspec.json.encode(value) + b"\n\n")

    async def _write(self, data: bytes) -> None:
        if not self._response.prepared:
            await self._response.prepare(self._request)
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                await self._response.write(data)
        except TimeoutError:  # the process's signals would pile up for as long as the client kept its socket
            if transport := self._request.transport:
                transport.abort()
            raise ConnectionResetError from None
        self._written_at = time.monotonic()


def _head(kind: str, run_id: str, model: str, created: int) -> dict[str, Any]:
    return {"id": f"chatcmpl-{run_id}", "object": kind, "created": created, "model": model}


def _failure(event: Finished | Paused) -> SyscallError | None:
    if isinstance(event, Paused) or event.status == "ok":
        return None
    message = str(event.error)
    if event.status == "aborted":
        return Conflict(message, {"code": "aborted"})
    if event.reason == "budget":
        return LimitReached(message, {"code": "insufficient_quota"})
    if event.reason == "overflow":
        return Invalid(message, {"code": "context_length_exceeded"})
    return _RunFailed(message, {"code": event.reason})


def _finish_reason(event: Finished | Paused) -> str:
    return "length" if isinstance(event, Finished) and event.reason == "max_tokens" else "stop"


def _usage(event: Finished | Paused) -> dict[str, Any]:
    used = event.usage
    return {
        "prompt_tokens": used.input_tokens,
        "completion_tokens": used.output_tokens,
        "total_tokens": used.input_tokens + used.output_tokens,
        "prompt_tokens_details": {"cached_tokens": used.cache_read_tokens},
    }


def _whereabouts(event: Finished | Paused) -> dict[str, str | None]:
    approval_id = event.approval.request_id if isinstance(event, Paused) else None
    return {"pid": event.pid, "runId": event.run_id, "approvalId": approval_id}


def _waiting_text(paused: Paused) -> str:
    approval, request_id = paused.approval, paused.approval.request_id
    is_own = approval.run_id == paused.run_id
    state = "This run waits" if is_own else "Your message is stored, but an earlier run waits"
    # As an indented block, nothing in it can act as Markdown. Another run's details are not this client's.
    lines = f"{approval.question}\n{approval.preview[:_PREVIEW_CHARS]}\n{approval.why}".splitlines() if is_own else []
    shown = "".join(f"    {line}\n" for line in lines) + ("\n" if lines else "")
    return (
        f"[gsv] {state} for your approval.\n\n{shown}"
        f"`gsv approvals show {request_id}` has the whole request. Answer with `gsv approvals approve {request_id}`"
        " or `deny`, in the web console or in Telegram. The agent's answer then goes to your inbox."
    )
