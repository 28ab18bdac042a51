"""The settings under ai/transcription and ai/speech."""

from typing import get_args

from msgspec import Struct

from gsv.kernel.config import values
from gsv.kernel.config.keys import Key, declare, tie
from gsv.protocol.voice import MAX_AUDIO_BYTES, Encoding
from gsv.voice.hosted.workers_ai import WorkersAi
from gsv.voice.jobs import Task

_DAY_MS = 86_400_000


class TaskKeys(Struct, frozen=True):
    task: Task
    provider: Key[str]
    endpoint: Key[str]
    account_id: Key[str]
    api_key: Key[str]
    model: Key[str]
    timeout: Key[int]


def _declare(task: Task, embedded_model: str, timeout_ms: int, timed: str) -> TaskKeys:
    provider = declare(
        f"ai/{task}/provider",
        values.one_of("workers-ai", "openai", "local"),
        None,
        "`workers-ai`, `openai` or `local`. Unset, an account id or an endpoint decides, or else `local` serves.",
    )
    endpoint = declare(f"ai/{task}/endpoint", values.url, None, "Another base URL, such as http://localhost:8000/v1.")
    account_id = declare(f"ai/{task}/account_id", values.line, None, "The Cloudflare account, for `workers-ai`.")
    api_key = declare(
        f"ai/{task}/api_key",
        values.line,
        None,
        "A scope that sets its own provider, endpoint or account needs its own.",
    )
    tie(provider, endpoint, account_id, api_key, to=(endpoint, provider, account_id))
    model = declare(
        f"ai/{task}/model",
        values.line,
        WorkersAi.default_models[task],
        f"An `@cf/` name holds only for `workers-ai`. For `local`, {embedded_model}.",
    )
    timeout = declare(
        f"ai/{task}/timeout_ms", values.whole(1, _DAY_MS), str(timeout_ms), f"The time allowed for {timed}."
    )
    return TaskKeys(task, provider, endpoint, account_id, api_key, model, timeout)


TRANSCRIPTION = _declare("transcription", "a Whisper repository or folder", 1_800_000, "one recording")
MAX_BYTES = declare(
    "ai/transcription/max_bytes", values.whole(1, MAX_AUDIO_BYTES), "26214400", "The largest recording.", limit=True
)

SPEECH = _declare("speech", "a Piper voice or its file", 30_000, "each piece of a text")
SPEAKER = declare(
    "ai/speech/speaker", values.line, WorkersAi.default_speaker, "The voice. `luna` means the model's usual one."
)
ENCODING = declare(
    "ai/speech/encoding",
    values.one_of(*get_args(Encoding)),
    "mp3",
    "`mp3`, `aac`, `flac`, `opus`, `linear16`, `mulaw` or `alaw`.",
)
MAX_CHARS = declare("ai/speech/max_chars", values.whole(), "4000", "The longest piece. A longer text is split.")
