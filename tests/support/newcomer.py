"""A machine with a provider's key in its environment and a running Ollama, both mocks, and no model chosen."""

from types import SimpleNamespace

import pytest

from gsv.models.providers import PROVIDERS
from gsv.protocol.config import UnsetConfig
from support.model import ScriptedModel


@pytest.fixture
def newcomer(me, monkeypatch, tmp_path):
    provider, ollama, home = ScriptedModel(), ScriptedModel(), tmp_path / "newcomer"
    ollama.routes["/v1/models"] = {"data": [{"id": "llama"}, {"id": "embed-text"}]}
    for variable in (*(it.key_variable for it in PROVIDERS.values()), "HERMES_HOME", "OPENCLAW_STATE_DIR"):
        monkeypatch.delenv(variable or "GROQ_BASE_URL", raising=False)
    monkeypatch.setitem(PROVIDERS, "groq", PROVIDERS["groq"]._replace(url=provider.url))
    monkeypatch.setenv("GROQ_API_KEY", "found-key\n")
    monkeypatch.setenv("OLLAMA_HOST", ollama.url.split("/")[2])
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GSV_HOME", str(home / "gsv"))
    for name in ("endpoint", "model"):
        me.call(UnsetConfig(f"config/ai/{name}"))
    yield SimpleNamespace(provider=provider, ollama=ollama, home=home)
    provider.close()
    ollama.close()
