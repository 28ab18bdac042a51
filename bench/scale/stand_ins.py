"""Loopback servers in place of the outside services, and the browser's part. Most are the tests' own."""

import io
import json
import math
import queue
import random
import sys
import wave
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path

from PIL import Image

TESTS = Path(__file__).parents[2] / "tests"
sys.path.append(str(TESTS))

from server.console.visitor import signed_in  # noqa: E402
from support.loopback import Loopback  # noqa: E402
from support.telegram import TOKEN, BotApi  # noqa: E402

from gsv.protocol import channels, config  # noqa: E402

__all__ = ["MCP_PROGRAM", "Download", "Receiver", "image", "recording", "signed_in", "telegram", "voice_service"]

MCP_PROGRAM = [sys.executable, str(TESTS / "services" / "mcp" / "sample_program.py")]
_RATE = 16_000
_CHARS_A_SECOND = 15


def recording(seconds):
    """Noise, at 32 KB a second."""
    with wave.open(output := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, _RATE, 0, "NONE", ""))
        file.writeframes(random.randbytes(2 * _RATE * seconds))
    return output.getvalue()


def image(size):
    """A PNG of noise, of about this many bytes."""
    side = math.isqrt(size // 3)
    Image.frombytes("RGB", (side, side), random.randbytes(3 * side**2)).save(file := BytesIO(), "PNG", compress_level=0)
    return file.getvalue()


class _Voice(Loopback):
    def respond(self, path, headers, body):
        if path.endswith("/transcriptions"):
            return 200, b'{"text": "Water the plants."}', {"Content-Type": "application/json"}
        return 200, recording(len(json.loads(body)["input"]) // _CHARS_A_SECOND + 1), {"Content-Type": "audio/wav"}


@contextmanager
def voice_service(rig):
    keys = [f"config/ai/{task}/endpoint" for task in ("transcription", "speech")]
    rig.call(config.SetConfig("config/ai/budget/daily_usd", "off"))
    with closing(_Voice()) as service:
        for key in keys:
            rig.call(config.SetConfig(key, f"{service.url}/v1"))
        yield
    rig.gsv("config", "unset", keys[0])
    rig.gsv("config", "unset", keys[1])


class Download(Loopback):
    def __init__(self, data):
        self._data = data
        super().__init__()

    def respond(self, path, headers, body):
        return 200, self._data, {}


class Receiver(Loopback):
    def __init__(self):
        self.bodies = queue.SimpleQueue()
        super().__init__()

    def respond(self, path, headers, body):
        self.bodies.put(body)
        return 200, b"", {}


@contextmanager
def telegram(rig):
    """Yields the Bot API with a linked chat, and a queue of the texts that are sent there."""
    with closing(BotApi()) as api:
        texts = queue.SimpleQueue()
        api.before["sendMessage"] = lambda arguments: texts.put(arguments["text"])
        rig.call(channels.SetBot(TOKEN, api.url))
        api.write(f"/start {rig.call(channels.Link()).code}")
        texts.get(timeout=60)
        yield api, texts
        rig.call(channels.UnsetBot())
