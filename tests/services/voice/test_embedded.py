"""Real speech through the real models. The first run downloads them from Hugging Face, about 210 MB."""

import asyncio
import os
import re
import shutil
from contextlib import suppress

import numpy as np
import platformdirs
import psutil
import pytest
from services.voice.recordings import RATE, codec_of, samples_of, tone, written
from support.kernels import ThreadKernel
from support.person import Person
from support.waiting import eventually

from gsv.models.voice.embedded.backend import EmbeddedModels
from gsv.models.voice.embedded.codecs import decode_in_blocks
from gsv.models.voice.http import VoiceTransport
from gsv.protocol import errors, oversight
from gsv.protocol.voice import Recording, Speak, Transcribe

CACHE = platformdirs.user_cache_path("gsv-tests") / "voice"
SENTENCE = "Please remember to open the window in the morning, and close the door at night."
pytestmark = pytest.mark.timeout(600)  # for a slow first download


def share_cache(home):
    CACHE.mkdir(parents=True, exist_ok=True)
    home.models.mkdir(exist_ok=True)
    (home.models / "voice").symlink_to(CACHE)


def children(pid, module):
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.NoSuchProcess):  # a zombie too
            found += [child] * (f"gsv.models.voice.embedded.{module}" in child.cmdline())
    return found


def is_the_sentence(text):
    """Piper never says a thing twice in the same way, and the smallest Whisper sometimes mishears a word."""
    said, heard = (set(re.findall(r"\w+", each.lower())) for each in (SENTENCE, text))
    return len(said - heard) <= 2 and len(heard - said) <= 3


@pytest.fixture(scope="module")
def person(tmp_path_factory, home_template):
    """One kernel for all, so that each model is loaded once."""
    kernel = ThreadKernel(shutil.copytree(home_template, tmp_path_factory.mktemp("voice") / "gsv"))
    share_cache(kernel.home)
    kernel.start()
    with Person.connect(kernel.url, kernel.home.token.read_text()) as person:
        person.set("config/ai/transcription/model", "openai/whisper-tiny")
        person.set("config/ai/speech/model", "@cf/deepgram/aura-2-en")
        person.set("config/ai/speech/speaker", "luna")
        yield person
    kernel.stop()


@pytest.fixture(scope="module")
def speech(person):
    return samples_of(person.call(Speak(SENTENCE.replace("window", "**window**"))).audio.content())


def transcribed(person, audio, **options):
    return person.call(Transcribe(Recording.of(audio, "audio/unknown"), **options))


@pytest.mark.parametrize("kind", ["mp3", "wav", "m4a", "ogg", "webm"])
def test_speech_makes_the_round_trip_at_no_cost(person, speech, kind):
    result = transcribed(person, written(speech, kind))
    assert is_the_sentence(result.text), result.text
    assert (result.provider, result.model, result.language) == ("local", "openai/whisper-tiny", "en")
    assert result.duration == pytest.approx(len(speech) / RATE, abs=0.2)
    assert person.call(oversight.GetUsage()).budgets[0].spent_usd == 0


@pytest.mark.parametrize(
    ("encoding", "codec", "mime_type"),
    [
        ("mp3", "mp3", "audio/mpeg"),
        ("aac", "aac", "audio/aac"),
        ("flac", "flac", "audio/flac"),
        ("opus", "opus", "audio/ogg"),
        ("linear16", "pcm_s16le", "audio/wav"),
        ("mulaw", "pcm_mulaw", "audio/wav"),
        ("alaw", "pcm_alaw", "audio/wav"),
    ],
)
def test_every_encoding_is_what_it_claims(person, encoding, codec, mime_type):
    audio = person.call(Speak("Hello there", encoding=encoding)).audio
    assert (codec_of(audio.content()), audio.mime_type) == (codec, mime_type)
    assert np.abs(samples_of(audio.content())).max() > 5000


def test_a_recording_that_was_cut_off_gives_what_it_holds(person, speech):
    assert is_the_sentence(transcribed(person, written(np.pad(speech, (0, RATE)), "webm")[:-300], language="en").text)


def test_bad_input_is_explained_and_the_model_goes_on(person, tmp_path):
    (tmp_path / "host.wav").write_bytes(tone("wav"))
    for audio, complaint in [
        (written(np.zeros(RATE, np.int16), "ogg"), "No speech"),
        (b"not sound at all", "damaged"),
        (f"ffconcat version 1.0\nfile {tmp_path}/host.wav\n".encode(), "damaged"),
    ]:
        with pytest.raises(errors.Invalid, match=complaint):
            transcribed(person, audio)
    with pytest.raises(errors.Invalid, match="language"):
        transcribed(person, tone("wav"), language="xx")
    with pytest.raises(errors.Invalid, match="no speaker 'apollo'"):
        person.call(Speak("Hi", voice="apollo"))
    with pytest.raises(errors.Invalid, match="sample rate"):
        person.call(Speak("Hi", encoding="opus", sample_rate=44_100))


def test_a_long_recording_is_cut_in_a_pause_and_loses_nothing():
    samples = np.full(310 * RATE, 5000, np.int16)
    samples[290 * RATE : 291 * RATE] = 0
    first, second = decode_in_blocks(written(samples, "wav"))
    assert (len(first) + len(second), first[-1], second[0]) == (len(samples), 0, 0)


def test_a_timeout_also_ends_the_work(person, speech):
    person.set("config/ai/speech/timeout_ms", 1)
    with pytest.raises(errors.TimedOut, match="ai/speech/timeout_ms"):
        person.call(Speak(SENTENCE * 1000, "plain"))
    person.set("config/ai/speech/timeout_ms", 30_000)
    (child,) = children(os.getpid(), "speaker")
    eventually(lambda: child.cpu_percent(0.1) == 0)


async def test_an_idle_model_stops():
    CACHE.mkdir(parents=True, exist_ok=True)
    before = children(os.getpid(), "speaker")
    models = EmbeddedModels(CACHE, VoiceTransport(), idle_seconds=0.01)
    async with models.serving("speech", None, 30):
        (child,) = set(children(os.getpid(), "speaker")) - set(before)
    await asyncio.to_thread(eventually, lambda: not child.is_running())
    await models.close()


def test_the_model_lives_outside_the_kernel_and_dies_with_it(installation, speech):
    share_cache(installation.home)
    installation.person.call(Speak("Hi"))
    kernel = psutil.Process(installation.home.running_kernel().pid)
    (child,) = children(kernel.pid, "speaker")
    if psutil.LINUX:
        assert not [part.path for part in kernel.memory_maps() if re.search("onnx|numpy|libav", part.path)]
    installation.kill()
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize("call", [Speak("Hi"), Transcribe(Recording.of(b"sound", "audio/wav"))])
def test_without_the_extra_or_an_account_the_error_gives_both_ways_forward(me, monkeypatch, tmp_path, call):
    for module in ("faster_whisper", "onnxruntime"):
        (tmp_path / f"{module}.py").write_text("raise ImportError('not installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(errors.Unavailable, match=r"gsv-os\[voice\].*account_id.*api_key"):
        me.call(call)
