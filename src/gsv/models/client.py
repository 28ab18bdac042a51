"""Gets one reply from a model: the attempts, the waits between them, and the deadline over them all."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable

from gsv.models.diagnosis import diagnose
from gsv.models.errors import Failure, ModelError
from gsv.models.formats import READERS
from gsv.models.formats.reader import OnDelta, Reader
from gsv.models.messages import Reply
from gsv.models.prompt import Prompt
from gsv.models.response import read_response
from gsv.models.transport import AllowAddress, Transport
from gsv.models.window import check_for_silent_truncation

_BACKOFF_SECONDS = (0.5, 1.0, 2.0)  # one for each retry
_LONGEST_WAIT_SECONDS = 120


class ModelClient:
    def __init__(
        self,
        *,
        clock: Callable[[], float] = time.time,  # since the epoch, because Retry-After can be a date
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self._clock = clock
        self._sleep = sleep
        self._transport = Transport()

    async def generate(
        self,
        prompt: Prompt,
        *,
        on_delta: OnDelta,
        on_retry: Callable[[str], None],
        allow_tools: bool = True,
        allow_address: AllowAddress | None = None,
        before_attempt: Callable[[Reader], Awaitable[None]] | None = None,
    ) -> Reply:
        """Raises `ModelError`. `on_retry(reason)` voids the deltas so far. A callback's exception ends the call."""
        endpoint = prompt.endpoint

        async def attempt() -> Reply:
            reader = READERS[endpoint.wire_format](on_delta)
            if before_attempt:
                await before_attempt(reader)
            return await self._attempt(prompt, reader, allow_tools, allow_address)

        try:
            async with asyncio.timeout(endpoint.timeout_seconds) as timeout:
                return await self._retry(prompt, attempt, on_retry)
        except TimeoutError:
            if not timeout.expired():
                raise
            raise ModelError(
                "timeout",
                f"{endpoint.model} at {endpoint.url} timed out after {endpoint.timeout_seconds:g} s.",
                "Try again, or raise ai/generation/timeout_ms.",
            ) from None

    async def close(self) -> None:
        await self._transport.close()

    async def _retry(
        self, prompt: Prompt, attempt: Callable[[], Awaitable[Reply]], on_retry: Callable[[str], None]
    ) -> Reply:
        deadline = self._clock() + prompt.endpoint.timeout_seconds
        backoffs = iter(_BACKOFF_SECONDS)
        discarded: list[Reply] = []
        while True:
            try:
                reply = await attempt()
            except Failure as failure:
                if prompt.adapt_to(failure):
                    on_retry("The provider refused part of the request, so it is sent again without that part.")
                    continue
                error, is_transient = diagnose(failure, prompt.endpoint, has_images=prompt.image_count > 0)
                wait = _wait_seconds(failure, next(backoffs, None)) if is_transient else None
                if wait is None or wait > min(deadline - self._clock(), _LONGEST_WAIT_SECONDS):
                    raise error from None
                on_retry(str(error))
                await self._sleep(wait)
                continue
            if prompt.leave_chain_if_ignored(reply):
                on_retry("The provider did not use the history that it was asked to keep, so all of it is sent.")
            elif _is_empty(reply) and not reply.cut_off and not any(map(_is_empty, discarded)):
                on_retry("The model gave an empty answer.")
            else:
                check_for_silent_truncation(prompt, reply.usage)
                return prompt.stamp(reply)
            discarded.append(reply)

    async def _attempt(
        self, prompt: Prompt, reader: Reader, allow_tools: bool, allow_address: AllowAddress | None
    ) -> Reply:
        endpoint = prompt.endpoint
        response = await self._transport.post(endpoint, prompt.body_parts(allow_tools), allow_address)
        await read_response(response, reader, self._clock)
        reply = reader.reply(prompt.origin)
        if reader.ending == "filtered" and _is_empty(reply):
            remedy = "Reword the message, or set another ai/model."
            raise ModelError("rejected", f"The content filter at {endpoint.url} withheld the answer.", remedy)
        return reply


def _wait_seconds(failure: Failure, backoff_seconds: float | None) -> float | None:
    if backoff_seconds is None:
        return None
    if failure.retry_after_seconds is not None:
        return failure.retry_after_seconds
    return backoff_seconds * random.uniform(0.75, 1)


def _is_empty(reply: Reply) -> bool:
    return not reply.message.calls and not reply.message.text.strip()
