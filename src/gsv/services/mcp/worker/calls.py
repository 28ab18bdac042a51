"""The calls under way. One that the server interrupts with a question waits here, until a later job answers it."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp import types
from referencing import Registry

from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.mcp import Question

_QUESTION_SECONDS = 1800


class Call:
    def __init__(self, on_progress: Callable[[], None]) -> None:
        self.on_progress = on_progress
        self.questions: asyncio.Queue[Question] = asyncio.Queue()
        self.is_asking = False
        self.task: asyncio.Task[dict[str, Any]]

    async def progress(self, progress: float = 0, total: float | None = None, message: str | None = None) -> None:
        self.on_progress()

    async def outcome(self) -> dict[str, Any]:
        """Returns its result, or its next question."""
        asked = asyncio.create_task(self.questions.get())
        try:
            await asyncio.wait([self.task, asked], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self.task.cancel()
            raise
        finally:
            asked.cancel()
        return self.task.result() if self.task.done() else {"question": asked.result()}


CURRENT: ContextVar[Call] = ContextVar("call")


class Calls:
    def __init__(self) -> None:
        self._under_way: set[Call] = set()
        self._open: dict[str, tuple[Question, Call, asyncio.Future[types.ElicitResult]]] = {}

    async def begin(
        self, work: Callable[[], Awaitable[dict[str, Any]]], on_progress: Callable[[], None]
    ) -> dict[str, Any]:
        async def run() -> dict[str, Any]:
            CURRENT.set(call)
            return await work()

        self._under_way.add(call := Call(on_progress))
        call.task = asyncio.create_task(run())
        call.task.add_done_callback(lambda _: self._under_way.discard(call))
        return await call.outcome()

    async def elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult | types.ErrorData:
        # Before the protocol of 2026-07-28, a question does not say which call it belongs to.
        call = CURRENT.get(None)
        askers = [call] if call in self._under_way else [each for each in self._under_way if not each.is_asking]
        if len(askers) != 1 or not (call := askers[0]):
            return types.ErrorData(
                code=types.INVALID_REQUEST, message="gsv takes a question only while exactly one call is running."
            )
        question = Question(secrets.token_hex(4), params.message)
        if isinstance(params, types.ElicitRequestURLParams):
            question.url = params.url
        else:
            question.schema = params.requested_schema
        answer: asyncio.Future[types.ElicitResult] = asyncio.get_running_loop().create_future()
        self._open[question.id], call.is_asking = (question, call, answer), True
        call.questions.put_nowait(question)
        try:
            return await asyncio.wait_for(answer, _QUESTION_SECONDS)
        except TimeoutError:
            return types.ElicitResult(action="cancel")
        finally:
            del self._open[question.id]
            call.is_asking = False

    def checked(self, question_id: str, content: dict[str, Any] | None) -> Question:
        """Returns the question, if it is open and this would answer it."""
        question, call, answer = self._open.get(question_id, (None, None, None))
        if not (question and call and answer) or answer.done() or call.task.done():
            raise NotFound("no longer waits for that answer. Call the tool again.")
        if content is not None:
            validator = Draft202012Validator(question.schema or {"maxProperties": 0}, registry=Registry())
            if fault := best_match(validator.iter_errors(content)):
                raise Invalid(f"cannot take that answer: {fault.json_path}: {fault.message}. It still waits.")
        return question

    async def answer(
        self, question_id: str, content: dict[str, Any] | None, on_progress: Callable[[], None]
    ) -> dict[str, Any]:
        question = self.checked(question_id, content)
        _, call, answer = self._open[question_id]
        call.on_progress = on_progress
        action: Any = "decline" if content is None else "accept"
        answer.set_result(types.ElicitResult(action=action, content=None if question.url else content))
        return await call.outcome()
