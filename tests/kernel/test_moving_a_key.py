import pytest

from gsv.kernel.config.keys import KEYS
from gsv.models.providers import PROVIDERS
from gsv.protocol.config import MASK

KEY = "users/1002/ai/api_key"


def secrets():
    """Subsystems declare theirs as a kernel starts."""
    return [name for name, key in KEYS.items() if key.secret]


def test_a_key_is_forgotten_rather_than_sent_to_another_host(other):
    other.set(KEY, "set-before-its-provider")
    other.set("users/1002/ai/provider", "openai")
    other.set("users/1002/ai/endpoint", PROVIDERS["openai"].url)
    other.set("users/1002/ai/provider", "groq")  # the endpoint still says where requests go
    assert other.get(KEY) == MASK
    assert "is forgotten" in other.sh("config unset users/1002/ai/endpoint")
    assert other.get(KEY) is None


@pytest.mark.parametrize("moved", ["http://a.test/one/v1", "https://a.test:8443/one/v1", "https://a.test/two/v1"])
def test_another_scheme_port_or_path_is_another_address(me, moved):
    for key in secrets():
        endpoint = f"config/{key.replace('api_key', 'endpoint')}"
        me.set(endpoint, "https://a.test/one/v1")
        me.set(f"config/{key}", "for-the-first")
        me.set(endpoint, "https://a.test/one/v1")
        assert me.get(f"config/{key}") == MASK
        me.set(endpoint, moved)
        assert me.get(f"config/{key}") is None, key


def test_a_key_that_an_administrator_gave_a_person_does_not_follow_their_own_endpoint(me, other, model):
    for key in [f"users/1002/{name}" for name in secrets() if KEYS[name].per_account]:
        me.set(key, "the-administrators-key")
        other.set(key.replace("api_key", "endpoint"), model.url)
        assert other.get(key) is None, key


def test_the_apps_key_goes_with_the_usual_endpoint_only_while_it_has_none_of_its_own(other):
    for own_endpoint, left in ((None, None), ("https://app.test/v1", MASK)):
        other.set("users/1002/ai/provider", "openai")
        if own_endpoint:
            other.set("users/1002/ai/agent/endpoint", own_endpoint)
        other.set("users/1002/ai/agent/api_key", "the-apps")
        other.set("users/1002/ai/provider", "groq")
        assert other.get("users/1002/ai/agent/api_key") == left


def test_a_cloudflare_account_is_an_address_too(me):
    me.set("config/ai/speech/account_id", "account")
    me.set("config/ai/speech/api_key", "cloudflares")
    me.set("config/ai/speech/provider", "workers-ai")
    assert me.get("config/ai/speech/api_key") == MASK
    me.set("config/ai/speech/provider", "openai")
    assert me.get("config/ai/speech/api_key") is None
