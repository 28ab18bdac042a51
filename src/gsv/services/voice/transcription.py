"""ai.transcription.create: turns a recording into text."""

import asyncio
import re

from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.models.voice.jobs import Listening
from gsv.protocol import base64_blocks
from gsv.protocol.errors import Invalid, TooLarge
from gsv.protocol.remedies import Remedy
from gsv.protocol.voice import Recording, Transcribe, TranscriptionResult, audio_type
from gsv.services.voice.backends import VoiceBackends
from gsv.services.voice.choice import choose, without_region

table = Table()

_AUDIO_TYPE = re.compile(r"audio/[\w.+-]+", re.ASCII)
_DATA_URL_START = re.compile(r"data:[^\n]{0,200}?;base64,", re.IGNORECASE)


@table.task(changes=False, outside=True, subject=lambda args: args.audio.mime_type)
async def transcribe(kernel: Kernel, caller: Caller, args: Transcribe) -> Finish:
    settings = await kernel.db.read(lambda tx: Settings(tx, caller.account))
    audio, mime_type = await asyncio.to_thread(_decoded, args.audio, settings[keys.TRANSCRIPTION_MAX_BYTES])
    choice = choose(settings, caller, keys.TRANSCRIPTION)
    job = Listening(audio, mime_type, args.mode, without_region(args.language), args.prompt or None)
    heard, model = await kernel.service(VoiceBackends).transcribe(caller, choice, job)
    if not (text := heard.text.strip()):
        raise Invalid("No speech was heard in the recording. Check the microphone, and record again.")
    result = TranscriptionResult(text, choice.provider, model, heard.language, heard.duration, heard.segments)
    return lambda ctx: result


def _decoded(recording: Recording, max_bytes: int) -> tuple[bytes, str]:
    claimed = recording.mime_type.partition(";")[0].strip().lower()
    if not _AUDIO_TYPE.fullmatch(claimed):
        raise Invalid(f"{recording.mime_type!r} is not an audio type. Give one such as audio/mpeg or audio/webm.")
    start = _DATA_URL_START.match(recording.data)
    text = recording.data[start.end() if start else 0 :]
    if "\n" in text or "\r" in text:  # one character is found far faster than it is replaced
        text = text.replace("\n", "").replace("\r", "")
    if (size := len(text) * 3 // 4 - text[-2:].count("=")) > max_bytes:
        raise TooLarge(
            f"The recording has {size} bytes, and the limit is {max_bytes}.",
            remedy=Remedy(
                "Split it, compress it as mp3 or opus, or raise ai/transcription/max_bytes.", "Record less at a time."
            ),
        )
    try:
        audio = base64_blocks.decode(text)
    except ValueError as error:
        raise Invalid(f"audio.data is neither base64 nor a base64 data URL: {error}.") from error
    if not audio:
        raise Invalid("The recording is empty. Record it again.")
    return audio, audio_type(audio) or claimed
