import json

import pytest
from support.person import AGENT_HOME

from gsv.kernel.addresses import web_url
from gsv.protocol import net, proc
from gsv.protocol.errors import Forbidden, Invalid
from gsv.protocol.oversight import AddGrant, ExplainPolicy, GetAudit


@pytest.mark.usefixtures("emulated_shell")  # a real script waits for the answer, and goes on
def test_a_request_that_differs_at_every_run_is_made_as_it_was_shown_the_second_time(me, agent, site):
    waiting = me.answer(agent(f"curl {site.url}/hello?$RANDOM$(date +%N)"))
    assert not site.seen and me.answer(waiting).run.status == "ok"
    assert [f"GET {site.url}{seen.target}" in waiting.pending_hil.preview for seen in site.seen] == [True]


def test_a_remembered_read_lasts_for_the_conversation_and_covers_that_site_alone(me, agent, site):
    me.answer(agent(f"curl {site.url}/hello | tr a-z A-Z"), remember="conversation")
    assert me.results() == ["HELLO"]
    assert agent(f"curl {site.url}/echo").run.status == "ok"
    me.answer(agent(f"curl -d x {site.url}/echo"), "deny")
    me.answer(agent(f"curl {site.other_url}/hello"), "deny")
    me.call(proc.Reset())
    assert agent(f"curl {site.url}/hello").pending_hil
    assert len(site.seen) == 2


def test_a_post_that_asks_has_done_nothing_and_then_happens_once(me, agent, site):
    waiting = agent(f"echo payload > body; curl --data-binary @body {site.url}/echo | jq -r .body")
    assert "payload" in waiting.pending_hil.preview and "Already done" not in waiting.pending_hil.preview
    assert me.cat(f"{AGENT_HOME}/body") is None
    me.answer(waiting)
    assert me.results()[0].strip() == "payload" and len(site.seen) == 1


def test_a_script_that_asks_after_a_post_does_not_post_again(me, agent, site):
    me.call(AddGrant("host", "127.0.0.1"))
    me.answer(agent(f"echo x >> log; curl -d x {site.url}/echo; rm log"))
    assert len(site.seen) == 1 and me.cat(f"{AGENT_HOME}/log") is None


@pytest.mark.usefixtures("emulated_shell")
def test_a_request_approved_after_an_outside_effect_is_told_as_bounded_text(me, agent, site):
    me.set("config/shell/max_output_bytes", 2000)
    site.serve("/long", 'a "line"\n' * 1000)
    me.answer(agent(f"notify hello; curl {site.url}/long > saved"))
    told = me.results()[0]
    assert 'HTTP 200 OK\na "line"\na "line"\n' in told and "output was cut" in told and len(told) < 2500
    assert "Exit status" not in told and len(site.seen) == 1


def test_a_redirect_to_another_host_asks_and_is_audited(me, agent, site):
    me.call(AddGrant("host", "127.0.0.1"))
    waiting = agent(f"fetch '{site.url}/redirect?to={site.other_url}/hello'")
    assert [scope.value for scope in waiting.pending_hil.remembers] == [site.other_url[7:]] and len(site.seen) == 1
    me.answer(waiting)
    assert me.results() == ["hello"]
    last = me.call(GetAudit(call="net.fetch")).entries[-1]
    assert last.subject == f"GET {site.other_url}/hello" and last.rule.startswith("approval")


def test_after_a_post_a_redirect_that_would_ask_is_not_followed(me, agent, site):
    me.call(AddGrant("host", "127.0.0.1"))
    assert agent(f"curl -L -d x '{site.url}/redirect?to={site.other_url}/hello'").run.status == "ok"
    assert "needs approval" in me.results()[0] and len(site.seen) == 1


def test_a_web_grant_covers_only_plain_reads(me):
    me.call(AddGrant("web"))
    me.call(net.SetSecret("key", "site.test", "a-long-secret"))
    verdicts = {
        **dict.fromkeys(["", "-I", "-H 'Accept: text/csv'"], "auto"),
        **dict.fromkeys(["-d x", "-X DELETE", "-X GET -d x", "--secret key", "-u a:b", "-H 'X-Method: PUT'"], "ask"),
    }
    for options, verdict in verdicts.items():
        script = {"input": f"curl {options} https://site.test/"}
        assert me.call(ExplainPolicy("shell.exec", script)).verdict == verdict, options


def test_a_web_grant_does_not_cover_a_private_host_that_is_allowed(me, agent, site):
    me.call(AddGrant("web"))
    waiting = agent(f"curl {site.url}/hello")
    assert waiting.pending_hil and not site.seen
    me.answer(waiting)
    assert me.results() == ["hello"]


def test_a_rehearsal_sends_and_saves_nothing(me, agent, site):
    me.call(AddGrant("host", "127.0.0.1"))
    script = f"echo x > file; curl {site.url}/hello; curl -d x {site.url}/echo"
    assert me.call(ExplainPolicy("shell.exec", {"input": script})).verdict == "auto"
    assert not site.seen and me.cat(f"{AGENT_HOME}/file") is None


@pytest.mark.parametrize(
    "rule",
    [
        {"match": "net.fetch", "when": {"anyTag": ["mutating"]}},
        {"match": "net.send"},
        {"match": "net.fetch", "when": {"argEquals": {"method": "POST"}}},
    ],
)
def test_a_deny_rule_beats_a_grant(me, agent, site, rule):
    me.set("users/1001/ai/tools/approval", json.dumps({"rules": [rule | {"action": "deny"}]}))
    me.call(AddGrant("host", "127.0.0.1"))
    agent(f"curl {site.url}/hello; curl -d x {site.url}/echo || true")
    assert json.loads(me.results()[0])["reason"] == "denied"
    assert [seen.method for seen in site.seen] == ["GET"]


def test_a_url_is_judged_in_one_spelling():
    for typed in ("HTTPS://Site.Test/a/b", "https://site.test.:443/x/../a/b#part", "https://site.test/%61/b"):
        assert str(web_url(typed)) == "https://site.test/a/b"
    for typed in ("ftp://site.test", "https://", "https://site.test:0", "https://site.test:99999", "http://[", "x"):
        with pytest.raises(Invalid):
            web_url(typed)


def test_only_administrators_reach_private_addresses_redirects_included(me, other, site):
    port = site.server_port
    for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"):
        with pytest.raises(Forbidden, match="allow_private"):
            other.call(net.Fetch(f"http://{host}:{port}/hello"))
    assert not site.seen
    me.set("config/net/allow_private", "localhost")
    assert other.call(net.Fetch(f"{site.other_url}/hello")).text == "hello\n"
    with pytest.raises(Forbidden, match="allow_private"):
        other.call(net.Fetch(f"{site.other_url}/redirect?to={site.url}/hello"))
    assert len(site.seen) == 2


def test_an_administrators_agent_is_bound_by_the_address_rules(me, agent, site):
    me.set("config/net/allow_private", "")
    assert not agent(f"curl {site.url}/hello").pending_hil
    assert "private address" in me.results()[0] and not site.seen


def test_with_the_network_off_no_spelling_of_curl_reaches_it(me, agent, site):
    me.set("config/shell/network_enabled", "false")
    me.call(AddGrant("host", "127.0.0.1"))
    spellings = ("curl", "/bin/curl", "/usr/bin/curl", "command curl", "env curl", "exec curl", "fetch", "wget", "http")
    lines = [f"({name} {site.url}/hello)" for name in spellings]
    agent("\n".join([*lines, f"echo {site.url} | xargs curl", f"bash -c 'curl -d x {site.url}'"]))
    assert "Web access is off" in me.results()[0] and not site.seen
