"""The commands that need no terminal."""

import json
import sys

from support.model import Pause, call, refuse

from gsv.protocol import apps, config, conversations, notices, proc

KEY = "sk-app-0123456789"


def test_the_documented_setup_then_status_and_forget(agent, model, me):
    settings = {"model": "gpt-model", "key": KEY, "reasoning": "medium", "tools": "confirm", "max-tools": "16"}
    for name, value in {"endpoint": f"{model.url}?token={KEY}", **settings}.items():
        assert KEY not in agent("config", name, value).stdout
    own = [each.key for each in me.call(config.GetConfig("users")).entries]
    assert len(own) == 6 and all(key.startswith("users/1000/ai/agent/") for key in own)
    assert "ai/agent/max_tools is unchanged" in agent("config", "max-tools", "0", status=1).stderr

    model.script(call("Read", path="calc.py"), refuse(401, f"{KEY} is wrong"))
    assert "`agent config key`" in agent("ask", "Read it", status=1).stderr
    sent = model.requests[0]
    assert (sent.body["model"], sent.body["reasoning_effort"]) == ("gpt-model", "medium")
    assert sent.headers["Authorization"] == f"Bearer {KEY}"
    status = " ".join(agent("status").stdout.split())
    for shown in (model.url, "gpt-model", "policy: confirm", "failures: 1", "1/16 tool calls", "memory: ", "key: set"):
        assert shown in status
    assert KEY not in status

    agent("forget")
    assert not me.call(config.GetConfig("users")).entries


def key_sent(agent, model):
    agent("ask", "hi")
    return model.requests[-1].headers.get("Authorization", "").removeprefix("Bearer ")


def test_the_usual_key_goes_only_to_the_usual_service(agent, model, me):
    me.set("config/ai/endpoint", model.url.replace("chat/completions", "responses"))
    me.set("config/ai/api_key", "usual")
    for url, key in ((model.url, "usual"), (model.url.replace("/v1/", "/v2/"), ""), (f"{model.url}?to=x", "")):
        me.set("users/1000/ai/agent/endpoint", url)
        assert key_sent(agent, model) == key


def test_a_presets_key_counts_for_its_other_wire_format_only(me):
    me.call(config.UnsetConfig("config/ai/endpoint"))
    me.set("config/ai/provider", "ollama")
    me.set("config/ai/api_key", "usual")
    for port, expected in ((11434, "set"), (11435, "not set")):
        me.set("users/1000/ai/agent/endpoint", f"http://localhost:{port}/v1/responses")
        assert me.call(apps.Status()).key == expected


def test_the_apps_key_serves_the_usual_endpoint_but_does_not_follow_its_own_to_another_host(agent, model, me):
    me.set("config/ai/api_key", "usual")
    agent("config", "key", KEY)
    assert key_sent(agent, model) == KEY
    agent("config", "endpoint", model.url.replace("127.0.0.1", "localhost"))
    agent("config", "endpoint", "no url", status=1)
    assert key_sent(agent, model) == KEY
    assert "so it is forgotten" in agent("config", "endpoint", "clear").stderr
    assert key_sent(agent, model) == "usual"


def test_a_manual_compaction_uses_the_apps_model(me, model, open_app):
    me.set("users/1000/ai/agent/model", "the-apps")
    me.chat("one", pid := open_app())
    me.chat("two", pid)
    me.call(conversations.Compact(pid, keep_last=2, generate_summary=True))
    assert model.requests[-1].is_summary and model.requests[-1].body["model"] == "the-apps"


def test_forget_is_refused_during_a_request(agent, open_app, me, model):
    model.script(pause := Pause())
    me.call(proc.Send("hi", open_app("readonly")))
    pause.reached()
    assert "under way" in agent("forget", status=1).stderr
    pause.release()
    assert me.call(apps.Status()).policy == "readonly"


def test_ask_in_a_pipe_reads_stdin_denies_what_would_ask_and_saves_nothing(agent, model, folder, me):
    model.script(call("Write", path="new.txt", content="x"), "I could not.")
    assert agent("ask", "Explain", stdin="a log line\n").stdout == "I could not.\n"
    assert model.requests[0].last.startswith("Explain\n") and "a log line" in model.requests[0].last
    assert '"reason":"denied"' in model.requests[1].results[0] and not (folder / "new.txt").exists()
    assert me.call(proc.List()).total == 1 and not me.call(notices.List()).notices
    assert "agent ask" in agent(status=2).stderr


def test_list_and_delete(agent, me):
    pid = me.call(apps.Open("/")).pid
    me.chat("A  first\nquestion", pid)
    slot, turns, model, _, title = agent("list").stdout.splitlines()[1].split("\t")
    assert (slot, turns, model, title) == ("1", "1", "mock", "A first question")
    agent("delete", "1")
    assert "Slot 1 is empty" in agent("delete", "1", status=1).stderr
    assert not me.call(proc.Search("question")).hits


def test_only_installed_runtimes_are_offered_and_run(agent, env, tmp_path, model):
    (programs := tmp_path / "bin").mkdir()
    (programs / "python3").symlink_to(sys.executable)
    env["PATH"] = str(programs)
    source = "import sys; print(sys.argv[1:]); sys.exit(7)"
    assert agent("script", "python", "-c", source, "--json", "a b", status=7).stdout == "['--json', 'a b']\n"
    assert "lua is not installed" in agent("script", "lua", "-c", "print(1)", status=1).stderr
    rows = json.loads(agent("tools", "--json").stdout)["tools"]
    assert [(row["available"], row["verdict"]) for row in rows if row["name"] == "script_run"] == [(True, "ask")]


def test_agents_md_is_not_loaded_through_a_link_to_a_secret(agent, folder, tmp_path, model):
    (tmp_path / "private.txt").write_text("zebra")
    (folder / "AGENTS.md").symlink_to(tmp_path / "private.txt")
    agent("ask", stdin="hi")
    assert model.requests[0].last == "hi" and b"zebra" not in model.requests[0].raw
