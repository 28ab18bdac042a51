"""OpenAI's audio API, which other services and self-hosted servers offer too."""

import mimetypes
import re
import secrets

import msgspec

from gsv.models.voice.hosted.service import HostedService
from gsv.models.voice.jobs import AudioFormat, Listening, Speaking, Transcript
from gsv.protocol.errors import Invalid
from gsv.protocol.voice import audio_type, extension


class OpenAiAudio(HostedService):
    default_models = {"transcription": "whisper-1", "speech": "tts-1"}
    default_speaker = "alloy"
    longest_piece_chars = 4096

    def _usual_url(self) -> str:
        return "https://api.openai.com/v1"

    async def transcribe(self, job: Listening) -> Transcript:
        translates = job.mode == "translate"
        fields = {
            "model": self.model,
            "response_format": "verbose_json" if "whisper" in self.model.lower() else "json",  # the others refuse it
            "language": None if translates else job.language,
            "prompt": job.prompt,
        }
        url = self._url("translations" if translates else "transcriptions")
        return self._parsed(await self._post(url, *_form(fields, job)), Transcript)

    async def _say(self, job: Speaking) -> bytes:
        fields = {"model": self.model, "input": job.text, "voice": job.speaker, "response_format": _name(job.format)}
        return self._audio(await self._post(self._url("speech"), [msgspec.json.encode(fields)]))

    def _url(self, route: str) -> str:
        """The endpoint may be the API's base, or the full URL of one of its routes."""
        return f"{re.sub('/audio(/(speech|transcriptions|translations))?$', '', self._base_url)}/audio/{route}"


def _name(wanted: AudioFormat) -> str:
    if wanted.encoding in ("mulaw", "alaw") or wanted.sample_rate or wanted.bit_rate:
        raise Invalid("OpenAI's speech API has no mulaw, alaw, sample rate or bit rate. Leave those out.")
    if wanted.encoding == "linear16":
        return "wav" if wanted.container == "wav" else "pcm"
    return wanted.encoding


def _form(fields: dict[str, str | None], job: Listening) -> tuple[list[bytes], str]:
    """Returns the body and its type. The API tells a file's format by its name."""
    known = audio_type(job.audio)
    suffix = f".{extension(known)}" if known else mimetypes.guess_extension(job.mime_type) or ""
    boundary = secrets.token_hex(16)
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = "".join(f'{start}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items() if value)
    head += f'{start}"file"; filename="audio{suffix}"\r\nContent-Type: {known or job.mime_type}\r\n\r\n'
    return [head.encode(), job.audio, f"\r\n--{boundary}--\r\n".encode()], f"multipart/form-data; boundary={boundary}"
