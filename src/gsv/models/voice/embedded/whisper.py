"""Transcribes with faster-whisper."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import numpy as np
from faster_whisper import WhisperModel  # type: ignore[import-untyped]
from numpy.typing import NDArray

from gsv.models.local.names import UnusableModelError
from gsv.models.local.reports import Served
from gsv.models.local.threads import thread_count
from gsv.models.voice.embedded.codecs import LISTENING_RATE, decode_in_blocks
from gsv.models.voice.embedded.server import Checkpoint, serve_jobs
from gsv.models.voice.jobs import Listening, Transcript
from gsv.protocol.errors import Invalid
from gsv.protocol.voice import Segment


class _Whisper(WhisperModel):  # type: ignore[misc]
    """faster-whisper encodes the first 30 s to find the language, and then again without their last frame.

    For a voice note that is half of all the work, so the first result serves twice.
    """

    _latest: tuple[NDArray[np.float32], object] | None = None

    def encode(self, features: NDArray[np.float32]) -> object:
        latest = self._latest
        if latest and np.count_nonzero((latest[0] != features).any(axis=0)) <= 1:
            self._latest = None
            return latest[1]
        encoded = super().encode(features)
        self._latest = features, encoded
        return encoded


def serve(name: str, path: Path) -> AbstractContextManager[Served]:
    for file in (path, path.with_name("tokenizer.json")):  # faster-whisper would look for a missing one on the hub
        if not file.is_file():
            raise UnusableModelError(name, f"there is no {file}")
    try:
        model = _Whisper(str(path.parent), device="cpu", compute_type="int8", cpu_threads=thread_count())
    except (RuntimeError, ValueError) as error:
        raise UnusableModelError(name, f"CTranslate2 could not load it ({error})") from error
    return serve_jobs(name, Listening, partial(_transcribe, model))


def _transcribe(model: WhisperModel, job: Listening, checkpoint: Checkpoint) -> Transcript:
    language = job.language
    if language and language not in model.supported_languages:
        raise Invalid(f"The model does not know the language {language!r}. Give a code such as en or de, or none.")
    segments: list[Segment] = []
    seconds = 0.0
    for block in decode_in_blocks(job.audio):
        checkpoint()
        heard, info = model.transcribe(
            block,
            task=job.mode,
            language=language,
            initial_prompt=job.prompt,
            beam_size=1,
            vad_filter=True,  # Whisper invents words for silence
            condition_on_previous_text=False,  # one mistake would be repeated to the end
        )
        length = len(block) / LISTENING_RATE
        for each in heard:
            checkpoint()
            start, end = (round(seconds + min(float(time), length), 2) for time in (each.start, each.end))
            segments.append(Segment(start, end, each.text))
            language = info.language
        seconds += length
    return Transcript("".join(segment.text for segment in segments), language, round(seconds, 2), segments)
