import pytest

from gsv.models.providers import PROVIDERS
from gsv.protocol.config import MASK

KEY = "users/1002/ai/api_key"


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
    me.set("config/ai/endpoint", "https://a.test/one/v1")
    me.set("config/ai/api_key", "for-the-first")
    me.set("config/ai/endpoint", "https://a.test/one/v1")
    assert me.get("config/ai/api_key") == MASK
    me.set("config/ai/endpoint", moved)
    assert me.get("config/ai/api_key") is None


def test_a_key_that_an_administrator_gave_a_person_does_not_follow_their_own_endpoint(me, other, model):
    me.set(KEY, "the-administrators-key")
    other.set("users/1002/ai/endpoint", model.url)
    assert other.get(KEY) is None
