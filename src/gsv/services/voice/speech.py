"""ai.speech.create: turns text into audio."""

import asyncio
from importlib import import_module
from typing import cast

from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.offload import offload
from gsv.kernel.table import Finish, Table
from gsv.models.voice.jobs import AudioFormat, Speaking
from gsv.protocol.voice import Encoding, Speak, SpeechResult, SpokenAudio, audio_type
from gsv.services.voice.backends import VoiceBackends
from gsv.services.voice.choice import choose, without_region

table = Table()

_INLINE_CHARS = 4000


@table.task(changes=False, outside=True, subject=lambda args: f"{len(args.text)} characters")
async def speak(kernel: Kernel, caller: Caller, args: Speak) -> Finish:
    settings = await kernel.db.read(lambda tx: Settings(tx, caller.account))
    encoding = args.encoding or cast(Encoding, settings[keys.SPEECH_ENCODING])
    wanted = AudioFormat.of(encoding, args.container, args.sample_rate, args.bit_rate)
    choice = choose(settings, caller, keys.SPEECH, args.model, args.voice)
    if not (text := await _speakable(args)):
        return lambda ctx: SpeechResult(skipped=True)
    job = Speaking(text, choice.speaker, without_region(args.language), wanted, settings[keys.SPEECH_MAX_CHARS])
    speech, model = await kernel.service(VoiceBackends).speak(caller, choice, job)
    found_type = None if speech.format.is_bare_samples else audio_type(speech.audio)
    audio = await asyncio.to_thread(SpokenAudio.of, speech.audio, found_type or speech.format.mime_type)
    return lambda ctx: SpeechResult(audio, choice.provider, model, speech.voice, speech.format.encoding)


async def _speakable(args: Speak) -> str:
    # The import is late because the Markdown parser is slow to load.
    module = await asyncio.to_thread(import_module, "gsv.models.voice.speakable")
    apart = asyncio.to_thread if len(args.text) <= _INLINE_CHARS else offload
    text: str = await apart(module.speakable, args.text, args.text_format == "markdown")
    return text
