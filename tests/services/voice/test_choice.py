"""Nothing is sent here, so the providers' real addresses can be chosen."""

from types import SimpleNamespace

import pytest

from gsv.kernel.config import keys
from gsv.kernel.config.keys import SPEECH
from gsv.kernel.config.settings import SYSTEM, Settings
from gsv.models.voice.hosted.workers_ai import WorkersAi
from gsv.protocol.errors import Forbidden, Invalid
from gsv.services.voice.choice import choose

CHAT_ON_WORKERS_AI = {"provider": "workers-ai", "account_id": "chat-account", "api_key": "chat-key"}
WORKERS_AI = {"speech/account_id": "account", "speech/api_key": "key"}


def settings(system, own=()):
    rows = [(SYSTEM, f"ai/{name}", value, True, None) for name, value in system.items()]
    rows += [(1002, f"ai/{name}", value, False, None) for name, value in dict(own).items()]
    return Settings(SimpleNamespace(all=lambda *_: rows), SimpleNamespace(uid=1002, owner_uid=1002))


def chosen(system, own=(), admin=False, **arguments):
    return choose(settings(system, own), SimpleNamespace(admin=admin), SPEECH, **arguments)


@pytest.mark.parametrize(
    ("system", "own", "provider", "key"),
    [
        ({}, {}, "local", ""),
        ({"provider": "openai", "api_key": "chat-key"}, {}, "local", ""),
        (WORKERS_AI, {}, "workers-ai", "key"),
        (CHAT_ON_WORKERS_AI, {}, "workers-ai", "chat-key"),
        (CHAT_ON_WORKERS_AI | {"endpoint": "https://example.com"}, {}, "local", ""),
        (CHAT_ON_WORKERS_AI | {"speech/model": "en_US-john-medium"}, {}, "local", ""),
        (CHAT_ON_WORKERS_AI, {"speech/endpoint": "https://example.com"}, "openai", ""),
        (WORKERS_AI, {"speech/provider": "openai"}, "openai", ""),
        (WORKERS_AI, {"speech/account_id": "another"}, "workers-ai", ""),
    ],
)
def test_the_settings_choose_a_back_end_and_a_key_stays_with_its_own(system, own, provider, key):
    choice = chosen(system, own)
    assert (choice.provider, choice.account.api_key) == (provider, key)


def test_cloudflares_names_leave_the_embedded_voice_to_its_defaults():
    choice = chosen({}, {"speech/model": "@cf/deepgram/aura-2-en", "speech/speaker": "apollo"})
    assert (choice.provider, choice.model, choice.speaker) == ("local", None, None)


def test_a_wider_scopes_model_stays_with_its_provider():
    system = {"speech/provider": "openai", "speech/model": "tts-1-hd", "speech/speaker": "nova"}
    choice = chosen(system, {"speech/provider": "local"})
    assert (choice.model, choice.speaker) == (None, None)


def test_only_an_administrator_names_an_embedded_model():
    assert chosen({"speech/model": "/voices/a.onnx"}).model == "/voices/a.onnx"
    assert chosen({}, admin=True, model="/voices/a.onnx").model == "/voices/a.onnx"
    with pytest.raises(Forbidden):
        chosen({}, {"speech/model": "/voices/a.onnx"})
    with pytest.raises(Forbidden):
        chosen({}, model="/voices/a.onnx")


@pytest.mark.parametrize(
    ("system", "missing"),
    [
        ({"speech/api_key": "key"}, "provider"),
        ({"speech/account_id": "account"}, "api_key"),
        ({"speech/provider": "workers-ai", "speech/api_key": "key"}, "account_id"),
    ],
)
def test_half_an_account_names_the_missing_setting(system, missing):
    with pytest.raises(Invalid, match=f"Set ai/speech/{missing}"):
        WorkersAi(None, chosen(system).account, None)


@pytest.mark.parametrize("own", ["agent/endpoint", "endpoint", "provider"])
def test_the_agent_apps_key_belongs_to_its_endpoint_too(own):
    system = {"agent/api_key": "app-key"}
    assert settings(system).optional(keys.AGENT_API_KEY) == "app-key"
    assert settings(system, {own: "elsewhere"}).optional(keys.AGENT_API_KEY) is None
