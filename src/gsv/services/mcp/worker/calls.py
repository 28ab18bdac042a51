"""The calls under way. One that the server interrupts with a question waits here, until a later job answers it."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp import types
from referencing import Registry

from gsv.protocol.errors import Invalid, NotFound
from gsv.protocol.mcp import Question, Sampling

_QUESTION_SECONDS = 1800
_SAMPLED_CHARS = 100_000
_REJECTED = -1  # the protocol's code for a person's refusal

OnProgress = Callable[[str, int | None], None]  # with a message and a percentage
_Answer = dict[str, Any] | None  # None declines


class Call:
    def __init__(self, on_progress: OnProgress) -> None:
        self.on_progress = on_progress
        self.questions: asyncio.Queue[Question] = asyncio.Queue()
        self.is_asking = False
        self.task: asyncio.Task[dict[str, Any]]

    async def progress(self, progress: float = 0, total: float | None = None, message: str | None = None) -> None:
        share = progress / total if total else -1
        self.on_progress(message or "", round(100 * share) if 0 <= share <= 1 else None)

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
        self._open: dict[str, tuple[Question, Call, asyncio.Future[_Answer]]] = {}

    async def begin(self, work: Callable[[], Awaitable[dict[str, Any]]], on_progress: OnProgress) -> dict[str, Any]:
        async def run() -> dict[str, Any]:
            CURRENT.set(call)
            return await work()

        self._under_way.add(call := Call(on_progress))
        call.task = asyncio.create_task(run())
        call.task.add_done_callback(lambda _: self._under_way.discard(call))
        return await call.outcome()

    async def elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult | types.ErrorData:
        question = Question(secrets.token_hex(4), params.message)
        if isinstance(params, types.ElicitRequestURLParams):
            question.url = params.url
        else:
            question.schema = params.requested_schema
        try:
            content = await self._ask(question)
        except TimeoutError:
            return types.ElicitResult(action="cancel")
        if isinstance(content, types.ErrorData):
            return content
        action: Any = "decline" if content is None else "accept"
        return types.ElicitResult(action=action, content=None if question.url else content)

    async def sample(
        self, context: object, params: types.CreateMessageRequestParams
    ) -> types.CreateMessageResult | types.ErrorData:
        is_dialogue, lines = any(each.role != "user" for each in params.messages), []
        for each in params.messages:
            for part in each.content_as_list:
                if params.tools or not isinstance(part, types.TextContent):
                    return types.ErrorData(code=types.INVALID_PARAMS, message="gsv samples text only, without tools.")
                lines.append(f"[{each.role}] {part.text}" if is_dialogue else part.text)
        text, sampling = "\n".join(lines), Sampling(params.system_prompt or "Do as asked.", max(1, params.max_tokens))
        if len(text) + len(sampling.system) > _SAMPLED_CHARS:
            return types.ErrorData(code=types.INVALID_PARAMS, message=f"gsv samples up to {_SAMPLED_CHARS} characters.")
        with suppress(TimeoutError):
            if reply := await self._ask(Question(secrets.token_hex(4), text, sampling=sampling)):
                return reply if isinstance(reply, types.ErrorData) else types.CreateMessageResult.model_validate(reply)
        return types.ErrorData(code=_REJECTED, message="The person did not allow the use of their model.")

    async def _ask(self, question: Question) -> _Answer | types.ErrorData:
        # Before the protocol of 2026-07-28, a question does not say which call it belongs to.
        call = CURRENT.get(None)
        askers = [call] if call in self._under_way else [each for each in self._under_way if not each.is_asking]
        if len(askers) != 1 or not (call := askers[0]):
            return types.ErrorData(
                code=types.INVALID_REQUEST, message="gsv takes a question only while exactly one call is running."
            )
        answer: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        self._open[question.id], call.is_asking = (question, call, answer), True
        call.questions.put_nowait(question)
        try:
            return await asyncio.wait_for(answer, _QUESTION_SECONDS)
        finally:
            del self._open[question.id]
            call.is_asking = False

    def checked(self, question_id: str, content: dict[str, Any] | None) -> Question:
        """Returns the question, if it is open and this would answer it."""
        question, call, answer = self._open.get(question_id, (None, None, None))
        if not (question and call and answer) or answer.done() or call.task.done():
            raise NotFound("no longer waits for that answer. Call the tool again.")
        if content is not None and not question.sampling:
            validator = Draft202012Validator(question.schema or {"maxProperties": 0}, registry=Registry())
            if fault := best_match(validator.iter_errors(content)):
                raise Invalid(f"cannot take that answer: {fault.json_path}: {fault.message}. It still waits.")
        return question

    async def answer(self, question_id: str, content: dict[str, Any] | None, on_progress: OnProgress) -> dict[str, Any]:
        self.checked(question_id, content)
        _, call, answer = self._open[question_id]
        call.on_progress = on_progress
        answer.set_result(content)
        return await call.outcome()
