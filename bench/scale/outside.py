"""The features that meet other programs or a terminal: voice, channels, hooks and the `agent` app."""

import os
import subprocess
import time
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pexpect
import platformdirs

from bench.scale import seeding, stand_ins
from bench.scale.figures import Figure, median_ms, once_ms
from bench.scale.rig import GSV
from gsv.protocol import channels, config, hooks, notices, proc, voice

_SENTENCE = "Please remember to open the window in the morning, and close the door at night. "
_PATIENCE_S = 60


def _transcribe(rig, audio):
    return rig.call(voice.Transcribe(voice.Recording.of(audio, "audio/wav")))


def _speak(rig, text):
    return rig.call(voice.Speak(text, encoding="linear16", container="wav")).audio.content()


def _hosted_voice(rig):
    file = rig.directory / "recording.wav"
    with stand_ins.voice_service(rig):
        for size, seconds in (("160 KB", 5), ("24 MB", 750)):
            file.write_bytes(audio := stand_ins.recording(seconds))
            yield Figure(f"Hosted transcription, {size}: client", median_ms(partial(_transcribe, rig, audio)))
            yield Figure(f"Hosted transcription, {size}: CLI", median_ms(partial(rig.gsv, "transcribe", file)))
        for size, text in (("one sentence", _SENTENCE), ("10,000 characters", _SENTENCE * 125)):
            yield Figure(f"Hosted speech, {size}: client", median_ms(partial(_speak, rig, text)))
            yield Figure(f"Hosted speech, {size}: CLI", median_ms(partial(rig.gsv, "speak", text, "-o", file)))


def embedded_voice(rig):
    """The smallest Whisper and the default voice. The first run downloads them, into the tests' cache."""
    (cache := platformdirs.user_cache_path("gsv-tests") / "voice").mkdir(parents=True, exist_ok=True)
    rig.home.models.mkdir(exist_ok=True)
    (rig.home.models / "voice").symlink_to(cache)
    rig.call(config.SetConfig("config/ai/transcription/model", "openai/whisper-tiny"))
    _transcribe(rig, sentence := _speak(rig, _SENTENCE))
    rig.restart()
    yield Figure("Embedded speech, one sentence, with loading", once_ms(partial(_speak, rig, _SENTENCE)))
    yield Figure("Embedded transcription of it, with loading", once_ms(partial(_transcribe, rig, sentence)))
    yield Figure("Embedded speech, one sentence", median_ms(partial(_speak, rig, _SENTENCE)))
    yield Figure("Embedded transcription of it", median_ms(partial(_transcribe, rig, sentence)))
    began, speech = time.perf_counter(), _speak(rig, _SENTENCE * 12)
    yield Figure("Embedded speech, 1,000 characters", (time.perf_counter() - began) * 1000)
    yield Figure("Embedded transcription of those", once_ms(partial(_transcribe, rig, speech)))


def _webhook(rig):
    def notify(text, count=1):
        for _ in range(count):
            rig.call(notices.Notify(text))
        for _ in range(count):
            receiver.bodies.get(timeout=_PATIENCE_S)

    with closing(stand_ins.Receiver()) as receiver:
        rig.call(channels.AddWebhook("phone", receiver.url))
        yield Figure("Notice to a webhook", median_ms(partial(notify, "hello")))
        yield Figure("Notice of 20,000 characters to a webhook", median_ms(partial(notify, _SENTENCE * 250)))
        yield Figure("200 notices to a webhook", once_ms(partial(notify, "hello", 200)))
        rig.call(channels.Remove("phone"))


def _telegram(rig):
    def turn(text="hi", **fields):
        api.write(text, **fields)
        texts.get(timeout=_PATIENCE_S)

    def long_notice():
        rig.call(notices.Notify(f"**{_SENTENCE.strip()}**\n\n" * 230 + "the end"))
        while "the end" not in texts.get(timeout=_PATIENCE_S):
            pass

    began = time.perf_counter()
    with stand_ins.telegram(rig) as (api, texts):
        yield Figure("Telegram: setting up the bot and linking a chat", (time.perf_counter() - began) * 1000)
        yield Figure("Telegram: a message and its answer", median_ms(turn))
        yield Figure("Telegram: a notice of 20,000 characters of Markdown", median_ms(long_notice))
        photo = [api.file(stand_ins.image(5 * 10**6), width=4000, height=3000)]
        yield Figure("Telegram: a 5 MB photo and its answer", once_ms(partial(turn, None, photo=photo)))


def _hooks(rig):
    def fire(body):
        with closing(HTTPConnection(urlsplit(rig.site).netloc)) as connection:
            connection.request("POST", added.hook.path, body, {"Authorization": f"Bearer {added.token}"})
            if (response := connection.getresponse()).status != 202:
                raise RuntimeError(f"The hook answered {response.status}: {response.read()[:300]}")
        rig.call(proc.Wait(added.hook.pid))

    for name, size, body in (("small", "a line", b"passed"), ("large", "64 KiB", b"one passed test\n" * 4096)):
        added = rig.call(hooks.Add(name, rig.spawn(), per_hour=1000))
        yield Figure(f"Hook with {size}, to the end of its run", median_ms(partial(fire, body)))


def _agent_app(rig):
    (folder := rig.directory / "project").mkdir()
    agent = str(GSV.with_name("agent"))
    place = {"cwd": folder, "env": os.environ | {"GSV_HOME": str(rig.home.directory), "TERM": "xterm-256color"}}

    def ask(piped):
        subprocess.run([agent, "ask", "hi"], input=piped, capture_output=True, check=True, **place)

    yield Figure("`agent ask`", median_ms(partial(ask, b"")))
    yield Figure("`agent ask` with 200 KB piped in", median_ms(partial(ask, seeding.text(0).encode() * 1250)))
    starts, turns = [], []
    for _ in range(3):
        began = time.perf_counter()
        with pexpect.spawn(agent, timeout=_PATIENCE_S, **place) as screen:
            screen.delaybeforesend = None
            screen.expect("Type a message")
            starts.append((time.perf_counter() - began) * 1000)
            turns.append(once_ms(lambda: (screen.send("hi\r"), screen.expect("done"))))
    yield Figure("`agent`: start to the prompt", sorted(starts)[1])
    yield Figure("`agent`: one turn on the screen", sorted(turns)[1])


def measure(rig):
    rig.client.chat("hi")  # the model's price is looked up once
    for part in (_hosted_voice, _webhook, _hooks, _agent_app, _telegram):
        yield from part(rig)
