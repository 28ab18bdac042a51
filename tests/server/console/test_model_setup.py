import pytest
from support.model import ScriptedModel, refuse

from gsv.protocol import config, oversight
from gsv.protocol.errors import Forbidden, LimitReached, Unavailable
from gsv.protocol.web import SetUpModel


@pytest.fixture
def candidate():
    model = ScriptedModel()
    yield model
    model.close()


def test_the_first_visit_leads_to_set_up_and_then_to_chat(console, me, candidate):
    me.call(config.UnsetConfig("config/ai/endpoint"))
    me.call(config.UnsetConfig("config/ai/model"))
    assert console.get("/").headers["Location"] == "/settings/setup" and "Welcome" in console.text("/settings/setup")
    assert "Choose a provider" in console.post("/settings/model").answer["error"]
    answer = console.do("/settings/model", endpoint=f"{candidate.url}?key=zebra", model="mock", api_key="secret-key")
    assert "Start chatting" in console.text(answer["go"]) and "mock answered" in answer["say"]
    assert console.get("/").headers["Location"] == "/chat"
    assert me.call(oversight.GetUsage()).models[0].calls == 1

    shown = console.get("/settings").data
    assert b"secret-key" not in shown and b"zebra" not in shown
    console.do("/settings/model", **console.page("/settings").xpath("//form[@action='/settings/model']")[0].fields)
    assert me.run().run.text == "done"
    assert [request.headers["Authorization"] for request in candidate.requests] == ["Bearer secret-key"] * 3


def test_a_model_that_does_not_answer_changes_nothing(me, model, candidate):
    candidate.script(refuse(401, "Incorrect API key"))
    with pytest.raises(Unavailable, match="Nothing was saved"):
        me.call(SetUpModel(endpoint=candidate.url, model="mock", api_key="mistyped"))
    assert (me.get("config/ai/endpoint"), me.get("config/ai/api_key")) == (model.url, None)


@pytest.mark.parametrize("had_an_address", [True, False])
def test_a_stored_key_is_not_sent_to_a_new_endpoint(me, candidate, had_an_address):
    if not had_an_address:
        me.call(config.UnsetConfig("config/ai/endpoint"))
    me.set("config/ai/api_key", "first-providers")
    me.call(SetUpModel(endpoint=candidate.url, model="mock"))
    assert "Authorization" not in candidate.requests[0].headers and me.get("config/ai/api_key") is None


def test_the_trial_obeys_config_rights_address_rules_and_budgets(me, other, candidate):
    own = SetUpModel("other", endpoint=candidate.url, model="mock")
    with pytest.raises(Forbidden, match="administrator"):
        other.call(SetUpModel(endpoint=candidate.url, model="mock"))
    with pytest.raises(Unavailable, match="allow_private"):
        other.call(own)
    me.set("config/net/allow_private", "127.0.0.1")
    other.set("users/other/ai/budget/daily_tokens", 1)
    with pytest.raises(LimitReached):
        other.call(own)
    assert not candidate.requests
    other.call(config.UnsetConfig("users/other/ai/budget/daily_tokens"))
    assert other.call(own).model == "mock"


def test_the_fallback_has_its_own_form_and_each_picker_its_own_endpoints_models(console, me, model, candidate):
    def suggested(query="", **typed):
        return [each["name"] for each in console.do(f"/settings/models{query}", **typed)["models"]]

    me.set("config/ai/api_key", "first-providers")
    candidate.routes["/v1/models"] = {"data": [{"id": "spare"}]}
    assert suggested(endpoint=candidate.url, api_key="only-typed") == ["spare"] and candidate.listed_with == [None]
    assert (me.get("config/ai/endpoint"), suggested(endpoint=model.url)) == (model.url, ["mock"])
    assert model.listed_with == ["Bearer first-providers"]

    console.do("/settings/model?fallback=1", endpoint=candidate.url, model="spare")
    assert (me.get("config/ai/model"), me.get("config/ai/fallback/model")) == ("mock", "spare")
    assert suggested("?fallback=1", endpoint=candidate.url) == ["spare"]
    assert "no fallback" in console.do("/settings/model?fallback=1", endpoint="", model="")["say"]
