import asyncio
import re
from typing import Generic, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from gsv.models.voice.hosted.service import HostedService
from gsv.models.voice.http import JSON, Answer
from gsv.models.voice.jobs import Listening, Speaking, Transcript
from gsv.protocol.errors import Invalid
from gsv.protocol.voice import Segment

T = TypeVar("T")

# The name becomes part of a URL that carries the account's key, so it must not climb out of /ai/run.
_MODEL_NAME = re.compile(r"@\w+(/\w[\w.-]*)+", re.ASCII)


class _Wrapped(Struct, Generic[T]):
    result: T


class _Info(Struct, frozen=True):
    language: str | None = None
    duration: float | None = None


class _Heard(Struct):
    text: str
    segments: list[Segment] | None = None
    transcription_info: _Info = _Info()


class _Spoken(Struct):
    audio: bytes


class WorkersAi(HostedService):
    default_models = {"transcription": "@cf/openai/whisper-large-v3-turbo", "speech": "@cf/deepgram/aura-2-en"}
    default_speaker = "luna"
    longest_piece_chars = 2000

    def _usual_url(self) -> str:
        if not self._account.account_id:
            raise Invalid(f"Workers AI needs your Cloudflare account's id. Set ai/{self._account.task}/account_id.")
        return f"https://api.cloudflare.com/client/v4/accounts/{quote(self._account.account_id, safe='')}/ai/run"

    async def transcribe(self, job: Listening) -> Transcript:
        answer = await self._run(
            audio=job.audio,
            task=job.mode,
            vad_filter=True,
            condition_on_previous_text=False,
            language=job.language,
            initial_prompt=job.prompt,
        )
        heard = self._parsed(answer, _Wrapped[_Heard]).result
        info = heard.transcription_info
        return Transcript(heard.text, info.language, info.duration, heard.segments)

    async def _say(self, job: Speaking) -> bytes:
        wanted = job.format
        if "melotts" in self.model:
            if wanted.encoding != "mp3":
                raise Invalid(f"{self.model} gives only mp3. Ask for that, or set another ai/speech/model.")
            answer = await self._run(prompt=job.text, lang=job.language or "en")
        else:
            answer = await self._run(
                text=job.text,
                speaker=job.speaker,
                encoding=wanted.encoding,
                container=wanted.container if wanted.container != "none" or wanted.is_bare_samples else None,
                sample_rate=wanted.sample_rate,
                bit_rate=wanted.bit_rate,
            )
        if answer.content_type == JSON:
            return self._parsed(answer, _Wrapped[_Spoken]).result.audio
        return self._audio(answer)

    async def _run(self, **fields: object) -> Answer:
        if not _MODEL_NAME.fullmatch(self.model):
            task = self._account.task
            raise Invalid(
                f"{self.model!r} is no Workers AI model. Set ai/{task}/model to one like {self.default_models[task]}."
            )
        given = {name: value for name, value in fields.items() if value is not None}
        url = f"{self._base_url.partition('/@')[0]}/{self.model}"  # the endpoint may have been copied with a model
        return await self._post(url, [await asyncio.to_thread(msgspec.json.encode, given)])
