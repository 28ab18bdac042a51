"""What a back end is asked to do, and what it gives back."""

from typing import Literal

from msgspec import Struct

from gsv.protocol.errors import Invalid, TimedOut, TooLarge
from gsv.protocol.voice import MAX_AUDIO_BYTES, Container, Encoding, Segment

Task = Literal["transcription", "speech"]  # also names the folder of its settings under ai/

# The first is the usual one.
_CONTAINERS: dict[Encoding, tuple[Container, ...]] = {
    "mp3": ("none",),
    "aac": ("none",),
    "flac": ("none",),
    "opus": ("ogg",),
    "linear16": ("wav", "none"),
    "mulaw": ("wav", "none"),
    "alaw": ("wav", "none"),
}
_BARE_TYPES = {"mp3": "audio/mpeg", "linear16": "audio/pcm", "mulaw": "audio/PCMU", "alaw": "audio/PCMA"}


class AudioFormat(Struct, frozen=True):
    encoding: Encoding
    container: Container
    sample_rate: int | None = None
    bit_rate: int | None = None

    @classmethod
    def of(
        cls, encoding: Encoding, container: Container | None, sample_rate: int | None, bit_rate: int | None
    ) -> "AudioFormat":
        possible = _CONTAINERS[encoding]
        if container not in (None, *possible):
            raise Invalid(f"{encoding} does not go in the container {container}. Choose {' or '.join(possible)}.")
        return cls(encoding, container or possible[0], sample_rate, bit_rate)

    @property
    def mime_type(self) -> str:
        if self.container != "none":
            return f"audio/{self.container}"
        return _BARE_TYPES.get(self.encoding, f"audio/{self.encoding}")

    @property
    def is_bare_samples(self) -> bool:
        return self.container == "none" and "wav" in _CONTAINERS[self.encoding]


class Listening(Struct, frozen=True):
    audio: bytes
    mime_type: str
    mode: Literal["transcribe", "translate"]
    language: str | None  # without a region
    prompt: str | None


class Transcript(Struct, frozen=True):
    text: str
    language: str | None = None
    duration: float | None = None
    segments: list[Segment] | None = None


class Speaking(Struct, frozen=True):
    text: str
    speaker: str | None
    language: str | None
    format: AudioFormat
    max_chars: int  # limits one piece


class Speech(Struct, frozen=True):
    audio: bytes
    format: AudioFormat
    voice: str | None


def check_speech_size(size: int) -> None:
    if size > MAX_AUDIO_BYTES:
        raise TooLarge(f"The audio would be over {MAX_AUDIO_BYTES // 2**20} MiB. Use mp3 or opus, or a shorter text.")


def timed_out(task: Task, model: str, seconds: float) -> TimedOut:
    return TimedOut(f"{model} timed out after {seconds:g} s. Try again, or raise ai/{task}/timeout_ms.")
