import asyncio
import re
from importlib import import_module
from typing import cast

from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.offload import offload
from gsv.kernel.table import Finish, Table
from gsv.models.voice.jobs import AudioFormat, Listening, Speaking
from gsv.protocol import base64_blocks
from gsv.protocol.errors import Invalid, TooLarge
from gsv.protocol.voice import (
    Encoding,
    Recording,
    Speak,
    SpeechResult,
    SpokenAudio,
    Transcribe,
    TranscriptionResult,
    audio_type,
)
from gsv.services.voice.backends import VoiceBackends
from gsv.services.voice.choice import choose

table = Table()

_AUDIO_TYPE = re.compile(r"audio/[\w.+-]+", re.ASCII)
_DATA_URL_START = re.compile(r"data:[^\n]{0,200}?;base64,", re.IGNORECASE)
_INLINE_CHARS = 4000


@table.task(changes=False, outside=True, subject=lambda args: args.audio.mime_type)
async def transcribe(kernel: Kernel, caller: Caller, args: Transcribe) -> Finish:
    settings = await kernel.db.read(lambda tx: Settings(tx, caller.account))
    audio, mime_type = await asyncio.to_thread(_decoded, args.audio, settings[keys.TRANSCRIPTION_MAX_BYTES])
    choice = choose(settings, caller, keys.TRANSCRIPTION)
    job = Listening(audio, mime_type, args.mode, _without_region(args.language), args.prompt or None)
    heard, model = await kernel.service(VoiceBackends).transcribe(caller, choice, job)
    if not (text := heard.text.strip()):
        raise Invalid("No speech was heard in the recording. Check the microphone, and record again.")
    result = TranscriptionResult(text, choice.provider, model, heard.language, heard.duration, heard.segments)
    return lambda ctx: result


@table.task(changes=False, outside=True, subject=lambda args: f"{len(args.text)} characters")
async def speak(kernel: Kernel, caller: Caller, args: Speak) -> Finish:
    settings = await kernel.db.read(lambda tx: Settings(tx, caller.account))
    encoding = args.encoding or cast(Encoding, settings[keys.SPEECH_ENCODING])
    wanted = AudioFormat.of(encoding, args.container, args.sample_rate, args.bit_rate)
    choice = choose(settings, caller, keys.SPEECH, args.model, args.voice)
    if not (text := await _speakable(args)):
        return lambda ctx: SpeechResult(skipped=True)
    job = Speaking(text, choice.speaker, _without_region(args.language), wanted, settings[keys.SPEECH_MAX_CHARS])
    speech, model = await kernel.service(VoiceBackends).speak(caller, choice, job)
    found_type = None if speech.format.is_bare_samples else audio_type(speech.audio)
    audio = await asyncio.to_thread(SpokenAudio.of, speech.audio, found_type or speech.format.mime_type)
    return lambda ctx: SpeechResult(audio, choice.provider, model, speech.voice, speech.format.encoding)


async def _speakable(args: Speak) -> str:
    module = await asyncio.to_thread(
        import_module, "gsv.models.voice.speakable"
    )  # late: the Markdown parser is slow to load
    apart = asyncio.to_thread if len(args.text) <= _INLINE_CHARS else offload
    text: str = await apart(module.speakable, args.text, args.text_format == "markdown")
    return text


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
            f"The recording has {size} bytes, and ai/transcription/max_bytes allows {max_bytes}. "
            "Split it, compress it as mp3 or opus, or raise that limit."
        )
    try:
        audio = base64_blocks.decode(text)
    except ValueError as error:
        raise Invalid(f"audio.data is neither base64 nor a base64 data URL: {error}.") from error
    if not audio:
        raise Invalid("The recording is empty. Record it again.")
    return audio, audio_type(audio) or claimed


def _without_region(language: str | None) -> str | None:
    """Browsers say en-US, and the models know only en."""
    if not language:
        return None
    if not (code := re.fullmatch(r"([a-z]{2,3})(?:[-_][\w-]+)?", language.lower())):
        raise Invalid(f"{language!r} is not a language code. Give one such as en or de.")
    return code[1]
