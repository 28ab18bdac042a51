import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from piper import PiperConfig, PiperVoice, SynthesisConfig

from gsv.models.local.names import UnusableModelError
from gsv.models.local.reports import Served
from gsv.models.local.threads import thread_count
from gsv.models.voice.embedded.codecs import Samples, encode
from gsv.models.voice.embedded.server import Checkpoint, serve_jobs
from gsv.models.voice.jobs import Speaking, Speech
from gsv.models.voice.pieces import split
from gsv.protocol.errors import Invalid

_LONGEST_BREATH_CHARS = 300  # memory grows faster than the length of a sentence
_PAUSE_SECONDS = 0.2
_NO_BRACKETS = str.maketrans("[]", "  ")  # Piper takes [[this]] for phonemes
_ANOTHER_VOICE = "An administrator can set config/ai/speech/model to another Piper voice."


def serve(name: str, path: Path) -> AbstractContextManager[Served]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()  # left alone, it counts the cores outside a container too
    try:
        config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise UnusableModelError(name, f"Piper could not load it ({error})") from error
    voice = PiperVoice(session, config, download_dir=path.parent)
    return serve_jobs(name, Speaking, partial(_speak, voice, path.stem))


def _speak(voice: PiperVoice, name: str, job: Speaking, checkpoint: Checkpoint) -> Speech:
    speakers, rate = voice.config.speaker_id_map, voice.config.sample_rate
    if job.speaker not in (None, name, *speakers):
        known = f"Its speakers include {', '.join(list(speakers)[:10])}." if speakers else _ANOTHER_VOICE
        raise Invalid(f"The embedded voice {name} has no speaker {job.speaker!r}. {known}")
    settings = SynthesisConfig(speaker_id=speakers.get(job.speaker or ""))

    def sentences() -> Iterator[Samples]:
        for piece in split(job.text.translate(_NO_BRACKETS), _LONGEST_BREATH_CHARS):
            for sentence in voice.synthesize(piece, settings):
                checkpoint()
                yield np.pad(sentence.audio_int16_array, (0, int(rate * _PAUSE_SECONDS)))

    return Speech(encode(sentences(), rate, job.format), job.format, job.speaker or name)
