"""The kernel's side of the embedded models."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from gsv.models.endpoint import Credentials
from gsv.models.errors import Failure, ModelError
from gsv.models.local.runner import LocalModels, Served
from gsv.models.voice.http import VoiceTransport
from gsv.models.voice.jobs import Listening, Speaking, Speech, Task, Transcript, timed_out
from gsv.models.voice.pieces import split
from gsv.protocol.errors import Invalid, Unavailable, error_for
from gsv.protocol.remedies import Remedy

T = TypeVar("T")

_WORKERS: dict[Task, str] = {
    "transcription": "gsv.models.voice.embedded.listener",
    "speech": "gsv.models.voice.embedded.speaker",
}
_JOBS_AT_ONCE = 2  # a short job need not wait for a long one, and more would only share the same cores
_PIECE_CHARS = 1000  # each earns one timeout; a small CPU needs about a fifth of the default for it


class EmbeddedModel:
    def __init__(self, transport: VoiceTransport, served: Served, timeout_seconds: float, log: Path) -> None:
        self.model = served.name
        self._transport, self._served, self._timeout_seconds, self._log = transport, served, timeout_seconds, log

    async def transcribe(self, job: Listening) -> Transcript:
        return await self._run("transcription", job, Transcript, self._timeout_seconds)

    async def speak(self, job: Speaking) -> Speech:
        pieces = split(job.text, min(job.max_chars, _PIECE_CHARS))
        return await self._run("speech", job, Speech, self._timeout_seconds * len(pieces))

    async def _run(self, task: Task, job: object, result: type[T], seconds: float) -> T:
        try:
            async with asyncio.timeout(seconds):  # the child drops the job when the connection closes
                answer = await self._transport.exchange(
                    self._served.url, Credentials(self._served.api_key), [msgspec.msgpack.encode(job)]
                )
        except TimeoutError:
            raise timed_out(task, self.model, seconds) from None
        except Failure as failure:
            raise Unavailable(f"{self.model} stopped ({failure}). Try again, or see {self._log}.") from None
        if answer.status == 500:
            raise Unavailable(f"{self.model} failed. {self._log} says why.")
        if answer.status != 200:
            raise error_for(answer.status, answer.body.decode())
        return msgspec.msgpack.decode(answer.body, type=result)


class EmbeddedModels:
    """One child for each task, which starts on demand and stops when it is idle."""

    def __init__(self, directory: Path, transport: VoiceTransport, idle_seconds: float = 300) -> None:
        self._directory, self._transport = directory, transport
        self._runners = {task: LocalModels(directory / task, idle_seconds, name) for task, name in _WORKERS.items()}
        self._turns = {task: asyncio.Semaphore(_JOBS_AT_ONCE) for task in _WORKERS}

    @asynccontextmanager
    async def serving(self, task: Task, model: str | None, timeout_seconds: float) -> AsyncIterator[EmbeddedModel]:
        """Neither a download nor the wait for a turn counts against the timeout."""
        try:
            async with self._turns[task], self._runners[task].serving(model, lambda progress: None) as served:
                yield EmbeddedModel(self._transport, served, timeout_seconds, self._directory / task / "server.log")
        except ModelError as error:
            remedy = Remedy(error.advice, "Choose a provider, or another model.", "voice")
            raise (Invalid if error.kind == "model" else Unavailable)(
                f"The embedded model did not start. {error.cause}", remedy=remedy
            ) from None

    async def close(self) -> None:
        await asyncio.gather(*(runner.close() for runner in self._runners.values()))
