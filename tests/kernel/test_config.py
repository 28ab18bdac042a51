import logging

import pytest
from support.model import Pause, ScriptedModel, call, refuse, shell
from support.rows import opened

from gsv.kernel.addresses import is_reachable
from gsv.protocol.config import MASK, GetConfig, UnsetConfig
from gsv.protocol.errors import Forbidden, Invalid, NotFound, SyscallError
from gsv.protocol.oversight import GetAudit
from gsv.protocol.proc import Send
from gsv.protocol.shell import Exec

KEY = "sk-dummy-4242"


@pytest.fixture
def own_server():
    server = ScriptedModel()
    yield server
    server.close()


def damage(kernel, key, value):
    with opened(kernel) as tx:
        assert tx.run("UPDATE config SET value = ? WHERE name = ?", value, key)


def test_a_key_resolves_as_account_owner_system_default(me, model):
    scopes = {"users/1001": 101, "users/1000": 102, "config": 103}
    for scope, value in scopes.items():
        me.set(f"{scope}/ai/max_tokens", value)
    for scope, value in scopes.items():
        me.chat("go")
        assert model.requests[-1].body["max_tokens"] == value
        assert me.call(GetConfig("users/agent/ai/max_tokens")).entries[0].source == f"{scope}/ai/max_tokens"
        me.call(UnsetConfig(f"{scope}/ai/max_tokens"))
    me.chat("go")
    assert model.requests[-1].body["max_tokens"] == 8192


def test_a_change_applies_from_the_next_run(me, model):
    model.script(pause := Pause(shell("true")))
    me.call(Send("go"))
    pause.reached()
    me.set("config/ai/max_tokens", 77)
    me.put("~/context.d/10.md", "a new note")
    pause.release()
    me.settle()
    me.chat("again")
    seen = [(request.body["max_tokens"], "a new note" in request.system) for request in model.requests]
    assert seen == [(8192, False), (8192, False), (77, True)]


def test_a_person_sets_their_own_and_their_agents_keys_and_no_others(other):
    other.set("users/1002/ai/max_tokens", 5)
    other.set("users/other-agent/ai/max_tokens", 6)
    assert other.get("users/1003/ai/max_tokens") == "6"
    for key in ("config/ai/max_tokens", "users/1000/ai/max_tokens", "users/1001/ai/max_tokens"):
        with pytest.raises(Forbidden, match="users/1002/ai/max_tokens"):
            other.set(key, 7)
    with pytest.raises(Invalid, match="config/ai/generation/streaming"):
        other.set("users/1002/ai/generation/streaming", "off")


@pytest.mark.parametrize(
    ("key", "value", "told"),
    [
        ("ai/max_tokens", "8k", "whole number"),
        ("ai/max_tokens", "0", "1 or more"),
        ("ai/max_tokens", "-5", "whole number"),
        ("ai/provider", "open-router", "Did you mean openrouter"),
        ("ai/endpoint", "localhost:8080", "full URL"),
        ("ai/model", "", "config unset"),
        ("ai/model", "a\nb", "one line"),
        ("ai/budget/daily_usd", "nan", "dollars"),
        ("ai/budget/daily_usd", "1,50", "dollars"),
        ("ai/timezone", "Europe/Berln", "Did you mean Europe/Berlin"),
        ("ai/timezone", "../../etc/passwd", "time zone"),
        ("net/allow_private", "http://nas:80", "no port or URL"),
        ("net/allow_private", "10.0.0.0/99", "10.0.0.0/99"),
        ("ai/api_key", MASK, "mask"),
        ("ai/endpoint", f"http://{MASK}@127.0.0.1/v1", "mask"),
    ],
)
def test_a_bad_value_is_refused_and_the_old_one_stays(me, key, value, told):
    before = me.get(f"config/{key}")
    with pytest.raises(Invalid, match=told):
        me.set(f"config/{key}", value)
    assert me.get(f"config/{key}") == before


def test_a_misspelt_key_is_refused_with_the_nearest(me):
    nearest = {
        "config/ai/modle": "config/ai/model",
        "ai/model": "config/ai/model",
        "users/1000/ai/max_context": "users/1000/ai/max_context_bytes",
        "config/AI/context.d/50.md": "config/ai/context.d/",
    }
    for typed, meant in nearest.items():
        with pytest.raises(NotFound, match=f"Did you mean {meant}"):
            me.set(typed, "x")


def test_values_are_stored_tidily(me):
    me.set("config/ai/timezone", "\ufeffeurope/berlin\r\n")
    assert me.get("config/ai/timezone") == "Europe/Berlin"


def test_only_root_reads_a_secret(me, other, root):
    me.set("config/ai/api_key", KEY)
    other.set("users/1002/ai/agent/api_key", "own")
    assert (root.get("config/ai/api_key"), me.get("config/ai/api_key")) == (KEY, MASK)
    assert other.get("users/1002/ai/agent/api_key") == MASK
    for key in ("config/ai/api_key", "users/1002/ai/api_key"):
        with pytest.raises(Forbidden):
            other.get(key)
    assert not [entry for entry in other.call(GetConfig("config")).entries if entry.key.endswith("api_key")]
    assert KEY not in root.sh("config get config/ai/api_key; config get; grep -r sk- /sys || true")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://name:p@ss@127.0.0.1:1/v1", f"http://{MASK}@127.0.0.1:1/v1"),
        ("http://127.0.0.1:1/v1?sig=abc&code=a@b", f"http://127.0.0.1:1/v1?{MASK}"),
    ],
)
def test_credentials_in_an_endpoint_are_masked(me, url, shown):
    me.set("config/ai/endpoint", url)
    assert me.get("config/ai/endpoint") == shown


def test_a_key_reaches_no_request_history_audit_or_log(me, model, caplog):
    caplog.set_level(logging.DEBUG, "gsv")
    me.sh(f"config set config/ai/api_key {KEY}")
    me.set("users/1001/ai/agent/api_key", KEY)
    model.script(
        shell(
            "env; set; config get; config get users/1001/ai; config get config/ai/api_key; grep -r sk- /sys /proc/*:*"
        ),
        call("Read", path="/sys/config/ai/api_key"),
        call("Search", query="sk-", path="/"),
        refuse(401, f"Incorrect key {KEY}"),
    )
    outcome = me.run().run
    assert outcome.status == "error" and model.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert "config/ai/model = mock" in me.results()[0]
    everything = (outcome, [request.raw for request in model.requests], me.history(), me.call(GetAudit()), caplog.text)
    assert KEY not in repr(everything)


def test_whoever_chooses_an_endpoint_inherits_no_key(me, other, own_server):
    me.set("config/ai/api_key", KEY)
    me.set("config/net/allow_private", "127.0.0.1")
    other.set("users/1002/ai/endpoint", own_server.url)
    other.chat("go")
    other.set("users/1002/ai/api_key", "own")
    other.chat("go")
    other.set("users/1003/ai/endpoint", own_server.url)
    other.chat("go")
    assert [request.headers.get("Authorization") for request in own_server.requests] == [None, "Bearer own", None]


def test_whoever_chooses_a_provider_inherits_no_key_or_endpoint(me, other):
    me.set("config/ai/api_key", KEY)
    other.set("users/1002/ai/provider", "openai")
    assert (other.get("users/1003/ai/api_key"), other.get("users/1003/ai/endpoint")) == (None, None)


def test_a_persons_endpoint_reaches_loopback_only_where_root_allows(me, other, own_server):
    other.set("users/1002/ai/endpoint", own_server.url)
    assert "allow_private" in other.run().run.error
    assert not own_server.requests
    me.set("users/1002/ai/endpoint", own_server.url)
    assert other.chat("go") == "done"


def test_private_addresses_are_out_of_reach_in_every_spelling():
    private = "127.0.0.1 10.1.2.3 192.168.0.9 169.254.0.7 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1%eth0 fd00::1 fec0::1"
    inside_ipv6 = "::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::a00:1 2002:a00:1:: ::10.0.0.1"
    assert not [ip for ip in f"{private} {inside_ipv6}".split() if is_reachable(frozenset(), "host", ip)]
    for public in ("93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"):
        assert is_reachable(frozenset(), "host", public)
    assert is_reachable(frozenset({"nas"}), "NAS.", "10.0.0.2")
    assert is_reachable(frozenset({"nas", "10.0.0.0/24"}), "host", "10.0.0.2")
    assert not is_reachable(frozenset({"nas", "10.0.0.0/24"}), "host", "10.0.1.2")


def test_a_person_can_lower_a_limit_and_cannot_raise_it(me, other):
    key = "users/1002/ai/budget/daily_usd"
    other.set(key, 4)
    other.set(key, 10)
    me.set("config/ai/budget/daily_usd", 8)
    assert other.get(key) == "8"
    me.set(key, 3)
    other.set(key, 1)
    for raised_key in (key, "users/1003/ai/budget/daily_usd"):
        for value in ("3.01", "off"):
            with pytest.raises(Forbidden, match="above 3"):
                other.set(raised_key, value)
    other.call(UnsetConfig(key))
    assert other.get(key) == "3"


def test_config_can_be_changed_through_sys_with_the_same_checks(other):
    other.sh("echo 55 > /sys/users/1003/ai/max_tokens")
    for script in ("echo x > /sys/users/1003/ai/max_tokens", "echo 5 > /sys/config/ai/max_tokens"):
        assert other.call(Exec(script)).status == "failed"
    assert other.get("users/1003/ai/max_tokens") == "55"


@pytest.mark.parametrize("key", ["ai/max_tokens", "ai/budget/daily_usd", "ai/max_tools"])
def test_a_damaged_value_stops_runs_with_a_precise_error_until_it_is_set_again(me, model, kernel, key):
    me.set(f"config/{key}", 5)
    damage(kernel, key, "five")
    assert f"config/{key} is unreadable" in me.run().run.error
    assert not model.requests
    me.set(f"config/{key}", 5)
    assert me.chat("go") == "done"


def test_a_damaged_policy_refuses_everything_and_says_why(me, model, kernel):
    me.set("users/1001/ai/tools/approval", '{"default": "auto"}')
    kernel.stop()
    damage(kernel, "ai/tools/approval", '{"default": "auto"')
    kernel.start()
    me.reconnect()
    model.script(call("Write", path="f", content="x"), shell("echo x > f"), call("Read", path="."))
    me.chat("go")
    assert all("users/1001/ai/tools/approval is unreadable" in result for result in me.results())
    assert me.cat("/home/agent/f") is None


def test_an_unknown_syscall_gets_the_nearest_name(me):
    class Misspelt(GetConfig):
        syscall = "sys.config.gett"

    with pytest.raises(SyscallError, match=r"Did you mean sys\.config\.get"):
        me.call(Misspelt())
