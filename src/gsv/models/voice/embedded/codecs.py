"""Reads and writes audio files with FFmpeg's libraries."""

import io
from collections.abc import Iterable, Iterator
from typing import cast

import av
import numpy as np
from numpy.typing import NDArray

from gsv.models.voice.jobs import AudioFormat, check_speech_size
from gsv.protocol.errors import Invalid

Samples = NDArray[np.int16]  # holds one channel

LISTENING_RATE = 16_000
_BLOCK_SAMPLES = 300 * LISTENING_RATE
_CUT_WITHIN_SAMPLES = 20 * LISTENING_RATE
_GAP_SAMPLES = LISTENING_RATE // 4
# FFmpeg also reads playlists, which would make it open the host files and URLs that they name.
_RECORDING_FORMATS = "mp3,wav,mov,ogg,matroska,flac,aac,amr,aiff,caf"
_CODECS = {  # and the format of a file that has no container
    "mp3": ("libmp3lame", "mp3"),
    "aac": ("aac", "adts"),
    "flac": ("flac", "flac"),
    "opus": ("libopus", "ogg"),
    "linear16": ("pcm_s16le", "s16le"),
    "mulaw": ("pcm_mulaw", "mulaw"),
    "alaw": ("pcm_alaw", "alaw"),
}
_USUAL_RATES = {"opus": 24_000, "linear16": 24_000, "mulaw": 8000, "alaw": 8000}
_USUAL_BIT_RATES = {"mp3": 48_000, "aac": 48_000, "opus": 32_000}


def decode_in_blocks(recording: bytes) -> Iterator[NDArray[np.float32]]:
    """Minutes at a time, cut at a quiet moment, since a small file can hold many hours."""
    pending: list[Samples] = []
    count = 0
    for samples in _decode(recording):
        pending.append(samples)
        count += len(samples)
        if count >= _BLOCK_SAMPLES:
            block = np.concatenate(pending)
            loudness = np.abs(_scaled(block[-_CUT_WITHIN_SAMPLES:])).reshape(-1, _GAP_SAMPLES).sum(axis=1)
            cut = count - _CUT_WITHIN_SAMPLES + int(loudness.argmin()) * _GAP_SAMPLES + _GAP_SAMPLES // 2
            yield _scaled(block[:cut])
            pending, count = [block[cut:]], count - cut
    if count:
        yield _scaled(np.concatenate(pending))


def _scaled(samples: Samples) -> NDArray[np.float32]:
    return samples.astype(np.float32) / np.float32(32768)


def _decode(recording: bytes) -> Iterator[Samples]:
    resampler = av.AudioResampler("s16", "mono", LISTENING_RATE)
    options = {"format_whitelist": _RECORDING_FORMATS}
    try:
        with av.open(io.BytesIO(recording), "r", container_options=options, metadata_errors="ignore") as file:
            if not file.streams.audio:
                raise Invalid("The file has no sound track.")
            for frame in _frames(file):
                for resampled in resampler.resample(frame):
                    yield cast(Samples, resampled.to_ndarray()[0])
    except (av.FFmpegError, ValueError) as error:
        raise Invalid(
            "The recording is damaged, or is not mp3, wav, m4a, ogg, webm, flac, aac, amr, aiff or caf."
        ) from error


def _frames(file: av.container.InputContainer) -> Iterator[av.AudioFrame | None]:
    """A recording that was cut off ends in a broken packet. Only more than a few mean that words would be lost."""
    broken = 0
    for packet in file.demux(file.streams.audio[0]):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if (broken := broken + 1) > 10:
                raise
    yield None  # empties the resampler


def encode(sound: Iterable[Samples], rate: int, wanted: AudioFormat) -> bytes:
    codec, bare_format = _CODECS[wanted.encoding]
    output = io.BytesIO()
    try:
        with av.open(output, "w", bare_format if wanted.container == "none" else wanted.container) as file:
            output_rate = wanted.sample_rate or _USUAL_RATES.get(wanted.encoding, rate)
            stream = cast(av.AudioStream, file.add_stream(codec, output_rate, layout="mono"))
            stream.bit_rate = wanted.bit_rate or _USUAL_BIT_RATES.get(wanted.encoding, 0)
            for samples in sound:
                frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
                frame.sample_rate = rate
                file.mux(stream.encode(frame))
                check_speech_size(output.tell())
            file.mux(stream.encode(None))
    except av.FFmpegError as error:
        raise Invalid(
            f"{wanted.encoding} cannot be written at that sample rate and bit rate. Leave them out."
        ) from error
    return output.getvalue()
