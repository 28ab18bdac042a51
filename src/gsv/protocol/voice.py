"""Syscalls that turn speech into text and text into speech, and the audio types that they carry."""

import re
from base64 import b64decode
from typing import Annotated, Literal

from msgspec import Meta

from gsv.protocol import base64_blocks
from gsv.protocol.calls import Arguments, Call, Label, Record, Result

MAX_AUDIO_BYTES = 64 * 2**20  # in base64, it still fits a call

Encoding = Literal["mp3", "aac", "flac", "opus", "linear16", "mulaw", "alaw"]
Container = Literal["none", "wav", "ogg"]

# Each type's usual extension, and how its files begin.
_AUDIO_TYPES = {
    "audio/mpeg": ("mp3", rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]"),
    "audio/wav": ("wav", rb"RIFF....WAVE"),
    "audio/mp4": ("m4a", rb"\x00...ftyp(?!hei|hev|mif1|msf1|avi[fs])"),  # those brands are photographs
    "audio/ogg": ("ogg", rb"OggS\x00"),
    "audio/webm": ("webm", rb"\x1a\x45\xdf\xa3"),
    "audio/flac": ("flac", rb"fLaC[\x00\x80]"),
    "audio/aac": ("aac", rb"\xff[\xf0\xf1\xf8\xf9]"),
    "audio/amr": ("amr", rb"#!AMR"),
    "audio/aiff": ("aiff", rb"FORM....AIF[FC]"),
    "audio/x-caf": ("caf", rb"caff\x00\x01"),
}
_VIDEO_SUFFIXES = ("avi", "flv", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "webm", "wmv")
_HEADER_BYTES = 2**16


def audio_type(data: bytes) -> str | None:
    """Returns the MIME type that the first bytes show. Phones and browsers often mislabel a recording."""
    return next((name for name, (_, start) in _AUDIO_TYPES.items() if re.match(start, data, re.DOTALL)), None)


def is_video(name: str, data: bytes) -> bool:
    """Video and sound share containers. A doubtful file counts as a video, which is kept and not only heard."""
    suffix, start = name.lower().rpartition(".")[2], data[:_HEADER_BYTES]
    match audio_type(data):
        case "audio/mp4":
            return suffix not in ("m4a", "m4b") and start[8:11] not in (b"M4A", b"M4B")
        case "audio/webm":  # by the codecs of its tracks
            return bool(re.search(rb"\x86.V_", start, re.DOTALL) or not re.search(rb"\x86.A_", start, re.DOTALL))
        case "audio/ogg":
            return b"\x80theora" in start
        case found:
            return found is None and suffix in _VIDEO_SUFFIXES


def extension(mime_type: str) -> str:
    return _AUDIO_TYPES[mime_type][0] if mime_type in _AUDIO_TYPES else "raw"


class Recording(Arguments):
    bulk = ("data",)
    data: str  # base64, or a data URL
    mime_type: Label

    @classmethod
    def of(cls, data: bytes, mime_type: str) -> "Recording":
        return cls(base64_blocks.encode(data), mime_type)


class Segment(Record):
    start: float  # seconds
    end: float
    text: str


class TranscriptionResult(Result):
    text: str
    provider: str
    model: str
    language: str | None = None
    duration: float | None = None  # seconds
    segments: list[Segment] | None = None


class Transcribe(Call[TranscriptionResult]):
    """Turn a recording into text, or with `translate` into English. One that holds no speech is an error."""

    syscall = "ai.transcription.create"
    bulk = ("audio",)
    audio: Recording
    language: Label | None = None
    prompt: Annotated[str, Meta(max_length=2000)] | None = None  # names and terms that may occur
    mode: Literal["transcribe", "translate"] = "transcribe"


class SpokenAudio(Record):
    bulk = ("data",)
    data: str  # a data URL
    mime_type: str
    size: int

    @classmethod
    def of(cls, data: bytes, mime_type: str) -> "SpokenAudio":
        return cls(base64_blocks.encode(data, f"data:{mime_type};base64,"), mime_type, len(data))

    def content(self) -> bytes:
        return b64decode(self.data.partition(",")[2])


class SpeechResult(Result):
    bulk = ("audio",)
    audio: SpokenAudio | None = None
    provider: str | None = None
    model: str | None = None
    voice: str | None = None
    encoding: Encoding | None = None
    skipped: bool = False  # the text held nothing to say, so there is no audio


class Speak(Call[SpeechResult]):
    """Turn Markdown or plain text into one audio file. Arguments beat the `ai/speech/*` settings."""

    syscall = "ai.speech.create"
    text: Annotated[str, Meta(max_length=200_000)]
    text_format: Literal["markdown", "plain"] = "markdown"
    model: Label | None = None
    voice: Label | None = None
    language: Label | None = None
    encoding: Encoding | None = None
    container: Container | None = None
    sample_rate: Annotated[int, Meta(ge=8000, le=48_000)] | None = None
    bit_rate: Annotated[int, Meta(ge=4000, le=320_000)] | None = None
