"""The kernel's end of one connection from a device: requests out, responses in."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from gsv.protocol import driver
from gsv.protocol.calls import Call, Result, result_type
from gsv.protocol.errors import SyscallError, Unavailable, error_for
from gsv.protocol.frames import Response, encode_request
from gsv.protocol.pieces import Values, attach
from gsv.services.devices.registry import Attachment

R = TypeVar("R", bound=Result)

_PING_EVERY_S = 15
_PING_PATIENCE_S = 60  # a ping may queue behind a large file
_NO_ANSWER_NEEDED = "0"
_request_numbers = itertools.count(1)

Send = Callable[[bytes, Sequence[memoryview]], None]
OnAnswer = Callable[[Response, Values], None]


class LinkLost(Exception):
    """The request may or may not have arrived."""


class DeviceConnection:
    def __init__(self, to: Attachment, send: Send, end: Callable[[], None], asker: str = "") -> None:
        """`asker` names this node where the connection is another's. Request ids carry it, so answers find it."""
        self.device_id, self.owner, self.hello, self.connection_id = to.device_id, to.owner, to.hello, to.connection_id
        self._send, self._end, self._asker = send, end, asker
        self._other_askers: dict[str, OnAnswer] = {}
        self._waiting: dict[object, asyncio.Future[tuple[Response, Values] | None]] = {}
        self.is_lost = False
        self._watch = asyncio.create_task(self._end_when_silent())

    async def call(self, request: Call[R]) -> R:
        if self.is_lost:
            raise LinkLost
        frame, pieces = encode_request(request_id := f"{self._asker}/{next(_request_numbers)}", request)
        answer = self._waiting[request_id] = asyncio.get_running_loop().create_future()
        self._send(frame, pieces)
        try:
            answered = await answer
        finally:
            del self._waiting[request_id]
        if answered is None:
            raise LinkLost
        response, values = answered
        if failure := response.error:
            raise self.error(failure.code, failure.message)
        result: R = self.decode(response.data, result_type(type(request)))
        return await asyncio.to_thread(attach, result, values) if values else result

    def error(self, code: int, message: str) -> SyscallError:
        return error_for(code, f"On {self.device_id}: {message[:2000]}")

    def decode(self, data: msgspec.Raw, kind: type[R]) -> R:
        try:
            return msgspec.json.decode(data, type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Unavailable(
                f"{self.device_id} sent what the kernel cannot read: {error}. Upgrade gsv on it."
            ) from error

    def tell(self, request: Call[Any]) -> None:
        self._send(*encode_request(_NO_ANSWER_NEEDED, request))

    def send_for(self, asker: str, frame: bytes, pieces: Sequence[memoryview], on_answer: OnAnswer) -> None:
        self._other_askers[asker] = on_answer
        self._send(frame, pieces)

    def receive(self, response: Response, values: Values) -> None:
        if pass_back := self._other_askers.get(str(response.id).partition("/")[0]):
            pass_back(response, values)
        elif (answer := self._waiting.get(response.id)) and not answer.done():
            answer.set_result((response, values))

    def dismiss(self, reason: str) -> None:
        self.tell(driver.Dismiss(reason))
        self.drop()

    def drop(self) -> None:
        self.is_lost = True
        self._watch.cancel()
        self._end()
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_result(None)

    async def _end_when_silent(self) -> None:
        """A machine that sleeps or loses its network closes nothing."""
        while True:
            await asyncio.sleep(_PING_EVERY_S)
            try:
                with suppress(SyscallError):  # a refusal is a sign of life too
                    await asyncio.wait_for(self.call(driver.Ping()), _PING_PATIENCE_S)
            except (TimeoutError, LinkLost):
                return self.drop()
