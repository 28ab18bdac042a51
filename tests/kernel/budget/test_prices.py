from datetime import UTC, datetime

import genai_prices
import pytest
from support.model import say, tokens

from gsv.kernel.budget.prices import ModelFacts, Offer, look_up
from gsv.models.messages import Usage
from gsv.models.providers import PROVIDERS
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.oversight import GetUsage

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
OWN_SERVER = "http://127.0.0.1/v1/chat/completions"


def ms(moment):
    return round(moment.timestamp() * 1000)


def hosted(provider, model):
    return look_up(Offer(provider, PROVIDERS[provider].url, model), ms(NOON))


def spent(person):
    return person.call(GetUsage()).budgets[0].spent_usd


@pytest.mark.parametrize("preset", [each for each in PROVIDERS.values() if each.default_model], ids=lambda it: it.name)
def test_every_presets_usual_model_has_a_price(preset):
    assert hosted(preset.name, preset.default_model).nano_usd(Usage(1000, 0)) > 0


@pytest.mark.parametrize("prompt_tokens", [5_000, 200_000, 200_001, 900_000])
def test_costs_agree_with_the_price_table_at_every_tier(prompt_tokens):
    counts = {"input_tokens": prompt_tokens, "output_tokens": 700, "cache_read_tokens": 2000, "cache_write_tokens": 900}
    facts = hosted("anthropic", "claude-sonnet-4-5")
    expected = genai_prices.calc_price(genai_prices.Usage(**counts), "claude-sonnet-4-5", provider_id="anthropic")
    assert len(facts.tiers) > 1
    assert facts.nano_usd(Usage(**counts)) == round(expected.total_price * 10**9)


def test_costs_agree_with_the_price_table_at_every_hour():
    facts, million, costs = hosted("deepseek", "deepseek-v4-pro"), genai_prices.Usage(input_tokens=10**6), set()
    for moment in (NOON.replace(hour=hour, minute=minute) for hour in range(24) for minute in (0, 59)):
        listed = genai_prices.calc_price(
            million, "deepseek-v4-pro", provider_id="deepseek", genai_request_timestamp=moment
        )
        costs.add(cost := facts.at(ms(moment)).nano_usd(Usage(10**6)))
        assert cost == round(listed.total_price * 10**9)
    assert len(costs) > 1


def test_a_price_belongs_to_an_endpoint():
    def cost(*offer):
        return look_up(Offer(*offer), ms(NOON)).nano_usd(Usage(10**6))

    assert cost("custom", OWN_SERVER, "deepseek-v4-pro") is cost("custom", OWN_SERVER, "gpt-4.1") is None
    assert cost("openai", OWN_SERVER, "gpt-4.1") == cost("custom", OWN_SERVER, "openai/gpt-4.1", True) == 2 * 10**9
    assert cost("custom", PROVIDERS["groq"].url, "openai/gpt-oss-120b") > 0
    assert hosted("openai", "no-such-model") == ModelFacts()


def test_a_call_is_charged_at_the_price_of_its_hour(me, model, kernel):
    kernel.clock.freeze(ms(NOON.replace(hour=0, minute=30)))
    me.set("config/server/timezone", "UTC")
    me.set("config/ai/provider", "deepseek")
    me.set("config/ai/model", "deepseek-v4-pro")
    model.otherwise = say("done", usage=tokens(100_000, 0))
    me.chat("go")
    cheap = spent(me)
    kernel.clock.skip(seconds=3600)
    me.chat("go")
    assert spent(me) == pytest.approx(3 * cheap) and cheap > 0


def test_a_self_hosted_model_with_a_hosted_name_has_no_price_though_it_takes_a_key(me):
    me.set("config/ai/model", "deepseek-v4-pro")
    me.set("config/ai/api_key", "my server's")
    me.chat("go")
    assert me.call(GetUsage()).models[0].cost_usd is None


def test_a_reported_cost_counts_and_stops_the_next_call(me, model):
    model.script(say("done", usage=tokens(100) | {"cost": 24.75}))
    me.chat("go")
    assert (spent(me), me.call(GetUsage()).models[0].cost_usd) == (24.75, 24.75)
    assert "$24.7500 of $10" in me.run().run.error


@pytest.mark.parametrize(
    ("report", "usd"),
    [
        ({"cost": 0.5}, 0.5),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        *(({"cost": nonsense}, 0.002) for nonsense in (-1, 1e300, "free", {"total": 1})),
    ],
)
def test_a_credible_report_beats_the_listed_price(me, model, report, usd):
    me.set("config/ai/prices", "mock=2/8")
    model.script(say("done", usage=tokens(1000, 0) | report))
    me.chat("go")
    assert spent(me) == usd


@pytest.mark.parametrize(("key", "value"), [("users/1002/ai/model", "dear"), ("config/ai/prices", "a=1/1, dear=9/9")])
def test_an_unpriced_model_on_the_administrators_key_needs_their_consent(me, other, model, key, value):
    me.set("config/ai/api_key", "the household's")
    other.set("users/1002/ai/model", "mock")
    assert other.chat("the administrator chose this one too") == "done"
    other.set("users/1002/ai/model", "dear")
    assert "needs their consent" in other.run().run.error and len(model.requests) == 1
    with pytest.raises(Forbidden, match="administrator"):
        other.set("users/1002/ai/prices", "dear=0/0")
    me.set(key, value)
    assert other.chat("go") == "done"


def test_a_member_with_their_own_key_needs_no_consent(me, other):
    me.set("config/ai/api_key", "the household's")
    other.set("users/1002/ai/api_key", "my own")
    other.set("users/1002/ai/model", "dear")
    assert other.chat("go") == "done"


@pytest.mark.parametrize("typed", ["mock", "mock=2", "mock=-1/2", "mock=1/2,", "=1/2", "mock=1,5/2"])
def test_a_malformed_price_is_refused(me, typed):
    with pytest.raises(Invalid, match="MODEL=INPUT/OUTPUT"):
        me.set("config/ai/prices", typed)
