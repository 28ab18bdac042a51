"""Runs a job on the chosen back end. Hosted ones are paid for."""

from pathlib import Path

from gsv.kernel.caller import Caller
from gsv.kernel.kernel import Kernel
from gsv.models.voice.embedded.backend import EmbeddedModels
from gsv.models.voice.hosted.openai_audio import OpenAiAudio
from gsv.models.voice.hosted.service import HostedService
from gsv.models.voice.hosted.workers_ai import WorkersAi
from gsv.models.voice.http import VoiceTransport
from gsv.models.voice.jobs import Listening, Speaking, Speech, Transcript
from gsv.services.voice.billing import likely_seconds, paying, unit_price
from gsv.services.voice.choice import Choice

_HOSTED: dict[str, type[HostedService]] = {"workers-ai": WorkersAi, "openai": OpenAiAudio}


class VoiceBackends:
    """Each method also returns the name of the model that served."""

    def __init__(self, kernel: Kernel, directory: Path) -> None:
        self._kernel = kernel
        self._transport = VoiceTransport()
        self._embedded = EmbeddedModels(directory, self._transport)

    async def transcribe(self, caller: Caller, choice: Choice, job: Listening) -> tuple[Transcript, str]:
        if choice.provider == "local":
            async with self._embedded.serving("transcription", choice.model, choice.account.timeout_seconds) as model:
                return await model.transcribe(job), model.model
        service, seconds = self._hosted(choice), likely_seconds(job)
        price = unit_price(choice.account, service)
        async with paying(self._kernel, caller, service.model, seconds * price) as cost:
            transcript = await service.transcribe(job)
            if transcript.duration and 0 < transcript.duration < len(job.audio):  # a server may say anything
                seconds = transcript.duration
            cost.used_usd = seconds * price
        return transcript, service.model

    async def speak(self, caller: Caller, choice: Choice, job: Speaking) -> tuple[Speech, str]:
        if choice.provider == "local":
            async with self._embedded.serving("speech", choice.model, choice.account.timeout_seconds) as model:
                return await model.speak(job), model.model
        price = unit_price(choice.account, service := self._hosted(choice))
        async with paying(self._kernel, caller, service.model, len(job.text) * price) as cost:
            try:
                return await service.speak(job), service.model
            finally:
                cost.used_usd = service.billed_chars * price

    async def close(self) -> None:
        await self._embedded.close()
        await self._transport.close()

    def _hosted(self, choice: Choice) -> HostedService:
        return _HOSTED[choice.provider](self._transport, choice.account, choice.model)
