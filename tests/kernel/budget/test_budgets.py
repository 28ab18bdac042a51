import pytest
from support.model import Pause, call, calls, refuse, say, shell, tokens
from support.waiting import eventually

from gsv.protocol import proc
from gsv.protocol.accounts import CreateAccount
from gsv.protocol.oversight import GetUsage

TOKENS = "ai/budget/daily_tokens"


def costs(prompt_tokens):
    return say("done", usage=tokens(prompt_tokens, 0))


def stopped_by(outcome):
    assert outcome.run.status == "error" and "daily budget" in outcome.run.error, outcome
    return outcome.run.error


def test_a_priced_model_is_charged_in_dollars_and_stopped_in_the_middle_of_a_run(me, model):
    me.chat("at an unknown price")
    me.set("config/ai/model", "gpt-4.1")  # $2 for a million in, $0.50 cached, $8 out
    me.set("config/ai/api_key", "a proxy's")
    me.set("users/1000/ai/budget/daily_usd", "0.50")
    model.otherwise = lambda request: calls(
        ("Shell", {"input": f"echo {len(model.requests)}"}), usage=tokens(100_000, 10_000, cached=40_000)
    )
    assert "of $0.5 is used" in stopped_by(me.run())
    assert len(model.requests) == 4
    usage = me.call(GetUsage())
    priced, unknown = usage.models
    assert (priced.key, priced.calls, priced.cache_read_tokens, priced.cost_usd) == ("gpt-4.1", 3, 120_000, 0.66)
    assert (unknown.key, unknown.cost_usd) == ("mock", None)
    assert (usage.budgets[0].spent_usd, usage.budgets[0].limit_usd) == (0.66, 0.5)
    assert "+ unknown" in me.sh("usage --by account")


def test_an_unknown_price_shows_as_unknown_and_the_token_cap_applies(me, model):
    me.set("config/ai/budget/daily_usd", "0.01")
    me.set(f"config/{TOKENS}", 10_000)
    model.script(costs(9_900))
    me.chat("go")
    assert "9900 of 10000 tokens" in stopped_by(me.run())
    assert len(model.requests) == 1
    [day] = me.call(GetUsage()).days
    assert (day.cost_usd, day.unpriced_tokens) == (None, 9_900)
    assert me.sh("usage --by day").split()[-1] == "unknown"


def test_a_budget_outlasts_a_restart_spares_other_people_and_renews_each_day(me, other, model, kernel):
    me.set(f"config/{TOKENS}", 10_000)
    model.script(costs(10_000))
    me.chat("go")
    kernel.restart()
    me.reconnect()
    other.reconnect()
    stopped_by(me.run("go", me.spawn(run_as="research-agent")))
    assert other.chat("go") == "done"
    kernel.clock.skip(days=1)
    assert me.chat("go") == "done"
    assert [day.calls for day in me.call(GetUsage()).days] == [1, 1]
    assert len(me.call(GetUsage(days=1)).days) == 1


def test_a_run_that_passes_midnight_pays_each_day_its_part_and_leaves_nothing_held(me, model, kernel):
    def read(name):
        return calls(("Read", {"path": name}), usage=tokens(3000, 0))

    me.set(f"config/{TOKENS}", 10_000)
    model.script(read("a"), evening := Pause(read("b")), read("c"), costs(3000))
    me.call(proc.Send("go"))
    evening.reached()
    kernel.clock.skip(days=1)
    evening.release()
    assert me.settle().run.status == "ok"
    assert [day.calls for day in me.call(GetUsage()).days] == [2, 2]
    assert me.call(GetUsage()).budgets[0].unpriced_tokens == 6000
    assert me.chat("go") == "done"  # it would wait for ever behind a hold that was left over


def test_off_lifts_a_limit(me, model):
    model.script(costs(30_000_000))
    me.chat("go", me.spawn())
    stopped_by(me.run())
    me.set(f"users/1000/{TOKENS}", "off")
    assert me.chat("go") == "done"


def test_an_agents_own_budget_stops_it_alone(me, model):
    uid = me.call(CreateAccount("helper")).uid
    me.set(f"users/{uid}/{TOKENS}", 5_000)
    model.script(costs(5_000))
    me.chat("go", me.spawn(run_as="helper"))
    assert "helper" in stopped_by(me.run("go", me.spawn(run_as="helper")))
    assert me.chat("go") == "done"
    assert [row.key for row in me.call(GetUsage()).accounts] == ["helper", "agent"]


@pytest.mark.parametrize("passing_on", ["proc spawn --budget-tokens 999999 relay", "proc send {peer} relay"])
def test_children_and_messages_are_charged_to_their_origin(me, model, passing_on):
    origin, peer = me.spawn(budget_tokens=10_000), me.spawn()
    pause = Pause(calls(("Shell", {"input": "true"}), usage=tokens(10_000)))
    me.set("config/ai/max_tokens", 100)
    model.script(shell(passing_on.format(peer=peer)))
    model.otherwise = lambda request: pause if "relay" in request.said[0] else "done"
    me.chat("go", origin)
    pause.reached()
    [relay] = [each.pid for each in me.call(proc.List()).processes if each.state == "running"]
    pause.release()
    assert origin in stopped_by(me.settle(relay))
    assert [row.key for row in me.call(GetUsage()).origins] == [origin]
    assert me.chat("a person's message starts afresh", me.spawn()) == "done"


def test_runs_at_the_same_time_cannot_all_spend_the_last_of_a_budget(me, model):
    me.set(f"config/{TOKENS}", 5_000)
    model.script(pause := Pause(costs(5_000)))
    first = me.spawn(prompt="go")
    pause.reached()
    others = [me.spawn(prompt="go") for _ in range(5)]
    eventually(lambda: all(me.history(pid) for pid in others))
    pause.release()
    assert me.settle(first).run.status == "ok"
    for pid in others:
        stopped_by(me.settle(pid))
    assert len(model.requests) == 1


def test_runs_that_fit_a_budget_take_turns_instead_of_failing(me):
    me.set(f"config/{TOKENS}", 8_000)  # less than one call might cost
    pids = [me.spawn(prompt="go") for _ in range(3)]
    assert [me.settle(pid).run.status for pid in pids] == ["ok"] * 3


def test_a_refused_call_is_free_and_an_aborted_one_pays_for_its_prompt(me, model):
    me.set(f"config/{TOKENS}", 8_000)
    model.script(refuse(401, "no"), pause := Pause())
    me.run()
    assert not me.call(GetUsage()).days
    me.call(proc.Send("go"))
    pause.reached()
    me.call(proc.Abort())
    pause.release()
    assert 0 < me.call(GetUsage()).days[0].input_tokens < 3_000
    assert me.chat("nothing is still held") == "done"


def test_a_provider_that_reports_no_usage_is_not_free(me, model):
    model.script(say("done", usage=tokens(0, 0)))
    me.chat("go")
    assert me.call(GetUsage()).budgets[0].unpriced_tokens > 0


def test_a_repeated_call_is_warned_then_stopped_and_pays_only_for_the_calls_made(me, model):
    model.otherwise = lambda request: call("Read", path=".")
    assert "repeated" in me.run().run.error
    assert ["repeated this call" in result for result in me.results()] == [False, False, True, True, True]
    assert me.call(GetUsage()).days[0].calls == len(model.requests) == 5


@pytest.mark.parametrize("limit", [("daily_tokens", 10_000), ("daily_usd", 0.005)])
@pytest.mark.parametrize("prices", [("other=1/1", "mock=0.5/0.5"), ("mock=0.5/0.5", "other=1/1")])
def test_a_limit_that_was_set_binds_whatever_the_model(me, other, model, limit, prices):
    me.set(f"users/1002/ai/budget/{limit[0]}", limit[1])
    model.script(costs(9_900))
    me.set("config/ai/prices", prices[0])
    other.chat("go")
    stopped_by(other.run())
    me.set("config/ai/prices", prices[1])
    stopped_by(other.run())


@pytest.mark.parametrize(
    ("budget", "prices"), [({"budget_tokens": 10_000}, "mock=1/1"), ({"budget_usd": 0.005}, "a=1/1")]
)
def test_a_processs_limit_binds_whatever_the_model(me, model, budget, prices):
    me.set("config/ai/prices", prices)
    model.script(costs(9_900))
    me.chat("go", pid := me.spawn(**budget))
    stopped_by(me.run("go", pid))


@pytest.mark.parametrize("prices", ["mock=0.01/0.01", "mock=0/0"])
def test_the_default_token_limit_spares_priced_models(me, model, prices):
    me.set("config/ai/prices", prices)
    model.script(costs(30_000_000))
    me.chat("go", me.spawn())
    assert me.chat("go") == "done"


@pytest.mark.parametrize(("broken", "status"), [(4, "error"), (2, "ok")])
def test_every_attempt_counts_with_its_output(me, model, monkeypatch, broken, status):
    monkeypatch.setattr("gsv.models.client._BACKOFF_SECONDS", (0, 0, 0))
    model.script(*[say("word " * 8000, finish="broken")] * broken)
    assert me.run().run.status == status
    [day] = me.call(GetUsage()).days
    assert day.calls == len(model.requests) and day.output_tokens // 10_000 == broken


def test_a_retry_needs_room_in_the_budget(me, model, monkeypatch):
    monkeypatch.setattr("gsv.models.client._BACKOFF_SECONDS", (0, 0, 0))
    me.set(f"config/{TOKENS}", 10_000)
    model.otherwise = say("word " * 8000, finish="broken")
    stopped_by(me.run())
    assert len(model.requests) == 1 and me.history(role="assistant")[0].stopped


def test_a_discarded_empty_answer_is_charged(me, model):
    model.script(say("", usage=tokens(700, 0)), costs(800))
    me.chat("go")
    assert [(day.calls, day.input_tokens) for day in me.call(GetUsage()).days] == [(2, 1500)]
