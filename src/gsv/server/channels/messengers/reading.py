"""Makes one message for the agent of the parts that a person sent, with their files fetched and recordings heard."""

import asyncio

from gsv.kernel.caller import Caller
from gsv.kernel.gate import Gate
from gsv.protocol import proc, voice
from gsv.protocol.errors import Invalid, TimedOut, TooLarge
from gsv.runtime.process.state import wording
from gsv.server.channels.adapters.interface import MAX_DOWNLOAD_BYTES, TOO_LARGE, File, Incoming
from gsv.server.channels.messengers.connection import Connection

_TRANSCRIPTION_SECONDS = 300  # the chat's later messages wait behind it
_QUOTED_CHARS = 1000


async def read(gate: Gate, caller: Caller, connection: Connection, parts: list[Incoming]) -> proc.Send:
    if any(file.size > MAX_DOWNLOAD_BYTES for part in parts for file in part.files):
        raise TooLarge(TOO_LARGE)
    own: list[str] = []
    forwarded: list[str] = []
    media = []
    for part in parts:
        own.append(part.text)
        forwarded.append(part.forwarded or "")
        words = own if part.forwarded is None else forwarded
        for file in part.files:
            data = await connection.call(bytes, "download", file)
            if file.kind != "voice":
                media.append(proc.Attachment(file.mime_type, data, file.name))
            if file.kind != "file":  # an audio file may hold anyone's words
                heard = await _transcribed(gate, caller, file, data)
                words.append(heard if file.kind == "voice" else f"An audio file says:\n{wording.quoted(heard)}")
    if not any(part.text or part.forwarded or part.files for part in parts):
        raise Invalid("Only text, files and recordings can be sent here.")
    paragraphs = ["\n".join(filter(None, own))]
    if earlier := parts[0].replied_to:  # often a notice, which the agent may never have seen
        paragraphs.insert(0, f"In reply to:\n{wording.quoted(earlier[:_QUOTED_CHARS])}")
    if any(part.forwarded is not None for part in parts):
        quoted = wording.quoted("\n\n".join(filter(None, forwarded)))
        paragraphs.append(f"I forward this message, which someone else may have written:\n{quoted}")
    return proc.Send("\n\n".join(filter(None, paragraphs)), media=media)


async def _transcribed(gate: Gate, caller: Caller, file: File, data: bytes) -> str:
    audio = await asyncio.to_thread(voice.Recording.of, data, file.mime_type or "audio/ogg")
    try:
        async with asyncio.timeout(_TRANSCRIPTION_SECONDS):
            result = await gate.call(caller, voice.Transcribe(audio))
    except TimeoutError:
        raise TimedOut("Transcribing it took more than five minutes. Send a shorter one, or text.") from None
    assert isinstance(result, voice.TranscriptionResult)
    return result.text
