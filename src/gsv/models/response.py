"""Feeds an HTTP response to a reader, within size limits."""

import asyncio
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

import aiohttp
from aiohttp.http import HttpProcessingError

from gsv.models.codec import nested_too_deeply
from gsv.models.errors import Failure
from gsv.models.formats.error_body import failure_from_response
from gsv.models.formats.reader import Reader, not_an_answer
from gsv.models.sse import MAX_EVENT_BYTES, EventSplitter
from gsv.models.transport import broken_connection

MAX_STREAM_BYTES = 128 * 2**20  # each token comes wrapped in a few hundred bytes
_MAX_ERROR_BYTES = 32 * 2**10
_LINGER_SECONDS = 0.05
_READ_ERRORS = (aiohttp.ClientError, HttpProcessingError)


async def read_response(
    response: aiohttp.ClientResponse, reader: Reader, clock: Callable[[], float], on_bytes: Callable[[int], None]
) -> None:
    """`on_bytes` is told the length of the reply so far, whenever the stream shows life."""
    try:
        if response.status != 200:
            raise await _refusal(response, clock())
        if response.headers.get("Content-Type", "").startswith("text/event-stream"):
            await _read_stream(response.content, reader, on_bytes)
        else:
            _read_unlabelled(await _read_whole(response.content, on_bytes), reader)
    except _READ_ERRORS as error:
        if reader.ending is None:  # after the ending, a break costs at most the usage report
            raise broken_connection(error) from None
    except RecursionError:  # what only just decoded may not encode
        raise nested_too_deeply() from None
    finally:
        response.close()  # a response that was read to its end has already returned its connection to the pool


async def read_body(response: aiohttp.ClientResponse, clock: Callable[[], float]) -> bytes:
    """Reads an answer that is not a model's reply, up to the size of one event."""
    try:
        if response.status != 200:
            raise await _refusal(response, clock())
        return await _read_up_to(response.content, MAX_EVENT_BYTES)
    except _READ_ERRORS as error:
        raise broken_connection(error) from None
    finally:
        response.close()


async def _read_stream(content: aiohttp.StreamReader, reader: Reader, on_bytes: Callable[[int], None]) -> None:
    splitter, size = EventSplitter(), 0
    while not reader.is_closed:
        chunk = await content.readany()
        size += len(chunk)
        if size > MAX_STREAM_BYTES:
            raise Failure(f"it sent a stream of more than {MAX_STREAM_BYTES >> 20} MiB", kind="endpoint")
        _read_events(splitter.feed(chunk) if chunk else splitter.finish(), reader)
        if not chunk:
            return
        on_bytes(reader.characters)
    if not content.is_eof():
        # The end of the body is usually right behind. Waiting for it saves the next step a TLS handshake.
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                await content.wait_eof()


def _read_events(payloads: list[bytes], reader: Reader) -> None:
    for payload in payloads:
        if not reader.is_closed:
            reader.read_event(payload)


def _read_unlabelled(body: bytes, reader: Reader) -> None:
    """Reads a whole answer from a server that ignores `stream`, or events under the wrong content type."""
    if len(body) > MAX_EVENT_BYTES:
        raise Failure(f"it sent an answer of more than {MAX_EVENT_BYTES >> 20} MiB", kind="endpoint")
    if body.lstrip().startswith(b"{"):
        reader.read_document(body)
    elif not body.strip():
        raise Failure("it sent nothing", kind="unavailable", should_retry=True)
    elif payloads := EventSplitter().feed(body + b"\n\n"):
        _read_events(payloads, reader)
    else:
        raise not_an_answer()


async def _read_whole(content: aiohttp.StreamReader, on_bytes: Callable[[int], None]) -> bytes:
    body = bytearray()
    while len(body) <= MAX_EVENT_BYTES and (chunk := await content.readany()):
        body += chunk if body else chunk.lstrip()  # some servers send spaces to keep the connection alive
        on_bytes(len(body))
    return bytes(body)


async def _read_up_to(content: aiohttp.StreamReader, limit: int) -> bytes:
    try:
        return await content.readexactly(limit)
    except asyncio.IncompleteReadError as shorter:
        return shorter.partial


async def _refusal(response: aiohttp.ClientResponse, now: float) -> Failure:
    if 300 <= response.status < 400:
        return Failure("a redirect, which is never followed", status=response.status)
    failure = failure_from_response(response.status, await _read_up_to(response.content, _MAX_ERROR_BYTES))
    failure.should_retry = {"true": True, "false": False}.get(response.headers.get("x-should-retry", ""))
    if (seconds := _retry_after_seconds(response.headers, now)) is not None:
        failure.retry_after_seconds = seconds
    return failure


def _retry_after_seconds(headers: Mapping[str, str], now: float) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            seconds = float(headers.get(name, "")) / per_second
            if 0 <= seconds < math.inf:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz(date) - now, 0)
    return None
