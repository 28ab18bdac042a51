"""What the hosted back ends share: the deadline, retries, the wording of failures, and speech in pieces."""

import asyncio
from abc import ABC, abstractmethod
from typing import ClassVar, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gsv.models.endpoint import Credentials
from gsv.models.errors import AddressRefusedError, Failure
from gsv.models.formats.error_body import failure_from_response
from gsv.models.transport import AllowAddress
from gsv.models.voice.hosted.joining import join
from gsv.models.voice.http import JSON, Answer, VoiceTransport
from gsv.models.voice.jobs import (
    AudioFormat,
    Listening,
    Speaking,
    Speech,
    Task,
    Transcript,
    check_speech_size,
    timed_out,
)
from gsv.models.voice.pieces import split
from gsv.protocol.errors import Forbidden, Invalid, LimitReached, SyscallError, TooLarge, Unavailable
from gsv.protocol.remedies import Remedy

T = TypeVar("T")

_BACKOFF_SECONDS = (0.5, 1.5)
_BUSY = (429, 502, 503)
_QUOTED_CHARS = 300
_REMEDIES: dict[int | None, tuple[type[SyscallError], str]] = {
    400: (Invalid, "Check what was sent, and the settings under ai/{task}."),
    401: (Unavailable, "Set ai/{task}/api_key to a key that may use this model."),
    402: (LimitReached, "Add credit, or set another ai/{task}/api_key."),
    404: (Unavailable, "Check ai/{task}/endpoint and ai/{task}/model."),
    413: (TooLarge, "Send less at a time."),
    429: (LimitReached, "Try again later, or check the account's credit."),
}
_REMEDIES |= {403: _REMEDIES[401], 415: _REMEDIES[400], 422: _REMEDIES[400]}
_OTHERWISE = (Unavailable, "Try again later, or check ai/{task}/endpoint.")


class Account(Struct, frozen=True):
    task: Task
    url: str | None  # None for the provider's own
    api_key: str
    account_id: str | None
    timeout_seconds: float
    allow_address: AllowAddress | None


class HostedService(ABC):
    default_models: ClassVar[dict[Task, str]]
    default_speaker: ClassVar[str]
    longest_piece_chars: int
    usd_per_character = 30 / 10**6  # an estimate

    def __init__(self, transport: VoiceTransport, account: Account, model: str | None) -> None:
        self.model = model or self.default_models[account.task]
        self.billed_chars = 0
        self._transport, self._account = transport, account
        if not (account.url or account.api_key):
            raise Invalid(f"The provider needs a key. Set ai/{account.task}/api_key.")
        if not (account.api_key.isascii() and account.api_key.isprintable()):
            raise Invalid(f"The key holds a stray character. Set ai/{account.task}/api_key again.")
        parts = urlsplit(account.url or self._usual_url())
        userinfo, _, address = parts.netloc.rpartition("@")
        self._base_url = f"{parts.scheme}://{address}{parts.path.rstrip('/')}"
        self._credentials = Credentials(account.api_key, userinfo, parts.query)

    @abstractmethod
    def _usual_url(self) -> str: ...

    @abstractmethod
    async def transcribe(self, job: Listening) -> Transcript: ...

    @abstractmethod
    async def _say(self, job: Speaking) -> bytes:
        """Speaks one piece."""

    async def speak(self, job: Speaking) -> Speech:
        pieces = split(job.text, min(job.max_chars, self.longest_piece_chars))
        job = replace(job, speaker=job.speaker or self.default_speaker)
        if len(pieces) > 1 and job.format.encoding == "flac":  # joining FLAC takes an encoder; WAV is lossless too
            job = replace(job, format=AudioFormat("linear16", "wav", job.format.sample_rate))
        parts: list[bytes] = []
        for piece in pieces:
            parts.append(await self._say(replace(job, text=piece)))
            self.billed_chars += len(piece)
            check_speech_size(sum(map(len, parts)))
        try:
            return Speech(await asyncio.to_thread(join, parts, job.format), job.format, job.speaker)
        except ValueError as error:
            raise self._failed(Failure(f"its audio cannot be joined: {error}")) from None

    async def _post(self, url: str, body: list[bytes], content_type: str = JSON) -> Answer:
        account = self._account
        try:
            async with asyncio.timeout(account.timeout_seconds):
                for wait in (*_BACKOFF_SECONDS, None):
                    answer = await self._transport.exchange(
                        url, self._credentials, body, content_type, account.allow_address
                    )
                    if answer.status not in _BUSY or wait is None:
                        break
                    await asyncio.sleep(wait)
        except TimeoutError:
            raise timed_out(account.task, self.model, account.timeout_seconds) from None
        except Failure as failure:
            raise self._failed(failure) from None
        except AddressRefusedError as refusal:
            reworded = AddressRefusedError(refusal.host, refusal.address, f"ai/{account.task}/endpoint")
            raise Forbidden(str(reworded)) from None
        if answer.status != 200:
            raise self._failed(failure_from_response(answer.status, answer.body))
        return answer

    def _parsed(self, answer: Answer, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(answer.body, type=kind, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise self._unexpected(answer) from None

    def _audio(self, answer: Answer) -> bytes:
        if not answer.body or answer.content_type == JSON or answer.content_type.startswith("text/"):
            raise self._unexpected(answer)
        return answer.body

    def _unexpected(self, answer: Answer) -> SyscallError:
        said = failure_from_response(answer.status, answer.body)
        return self._failed(Failure(f"its answer is no {self._account.task}. {said}"))

    def _failed(self, failure: Failure) -> SyscallError:
        kind, remedy = _REMEDIES.get(failure.status, _OTHERWISE)
        # Secrets go before the text is cut, which could leave half of one behind.
        words = self._credentials.redact(str(failure))[:_QUOTED_CHARS]
        words = " ".join("".join(c if c.isprintable() else " " for c in words).split()).rstrip(".")
        detail = ": ".join(filter(None, [f"HTTP {failure.status}" if failure.status else "", words]))
        text = remedy.format(task=self._account.task)
        advice = Remedy(text, text) if text == remedy else Remedy(text, "Check the service and its key.", "voice")
        return kind(f"{self.model} at {self._base_url} failed ({detail}).", remedy=advice)
