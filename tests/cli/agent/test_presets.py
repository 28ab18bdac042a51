"""The four tool policies."""

import json

import pytest
from support.devices import POLICY
from support.model import Pause, call

from gsv.base.sandbox import bubblewrap
from gsv.device.shell import confinement
from gsv.protocol import apps, notices, oversight, proc
from gsv.protocol.errors import Invalid, NotFound

READS = [
    ("Read", {"path": "calc.py"}),
    ("Search", {"query": "add"}),
    ("Shell", {"input": "ls"}),
    ("Shell", {"input": "jobs", "target": "gsv"}),
    ("system_status", {}),
    ("jobs_list", {}),
]
RISKS = [
    ("Read", {"path": ".env"}),
    ("Read", {"path": "secrets.yaml"}),
    ("Read", {"path": "../outside.txt"}),
    ("Shell", {"input": "cat .env"}),
    ("Shell", {"input": "grep -r zebra ."}),
    ("Write", {"path": "new.txt", "content": "x"}),
    ("Shell", {"input": "touch made"}),
    ("Shell", {"input": "echo x > note", "target": "gsv"}),
    ("Shell", {"input": "proc spawn --label child", "target": "gsv"}),
    ("script_run", {"language": "python", "source": "print(1)"}),
]
WRITE = {"path": "new.txt", "content": "x"}


@pytest.fixture(autouse=True)
def sensitive_files(folder):
    for name in (".env", "secrets.yaml", "../outside.txt"):
        (folder / name).write_text("zebra")


def verdict(me, model, pid, tool, arguments):
    model.script(call(tool, **arguments))
    if (state := me.run(pid=pid)).pending_hil:
        me.answer(state, "deny")
        return "ask"
    result = me.history(pid, "toolResult")[-1]
    if '"reason":"denied"' in result.content:
        assert json.loads(result.content)["ok"] is False
        return "deny"
    assert not result.is_error, result.content
    return "auto"


@pytest.mark.parametrize(
    ("policy", "reads", "risks", "offered"),
    [
        ("off", "deny", "deny", 0),
        ("readonly", "auto", "deny", 6),
        ("confirm", "auto", "ask", 10),
        ("all", "auto", "auto", 10),
    ],
)
def test_each_policy_runs_asks_or_denies_by_risk(me, model, open_app, policy, reads, risks, offered):
    pid = open_app(policy)
    assert [verdict(me, model, pid, *each) for each in READS] == [reads] * len(READS)
    assert [verdict(me, model, pid, *each) for each in RISKS] == [risks] * len(RISKS)
    assert len(model.requests[0].body.get("tools", [])) == offered
    uses = me.call(apps.Tools()).tools
    reported = {(each.risk == "read-only", each.verdict) for each in uses if each.risk != "sandboxed"}
    assert reported == {(True, reads), (False, risks)}


def test_an_accounts_deny_beats_all_and_covers_scripts(me, model, open_app):
    me.set(POLICY, json.dumps({"rules": [{"match": name, "action": "deny"} for name in ("fs.write", "shell.exec")]}))
    pid = open_app("all")
    assert verdict(me, model, pid, "Write", WRITE) == verdict(me, model, pid, *RISKS[-1]) == "deny"
    denied = {each.name for each in me.call(apps.Tools()).tools if each.verdict == "deny"}
    assert denied == {"Write", "Edit", "Shell", "script_run"}


def test_confirm_keeps_a_question_that_a_person_wrote(me, model, open_app):
    me.set(POLICY, '{"rules":[{"match":"fs.read","action":"ask"}]}')
    assert verdict(me, model, open_app("confirm"), *READS[0]) == "ask"


@pytest.mark.parametrize(("unconfined", "expected"), [(False, "ask"), (True, "auto")])
def test_without_confinement_all_spares_no_command_unless_unconfined(
    me, model, open_app, monkeypatch, unconfined, expected
):
    monkeypatch.setattr(confinement, "available", lambda: "unavailable")
    monkeypatch.setattr(bubblewrap, "program", lambda: None)
    pid = open_app("all", unconfined)
    assert {verdict(me, model, pid, *each) for each in (READS[2], RISKS[-1])} == {expected}


def test_remembering_covers_ordinary_files_in_this_conversation_only(me, model, open_app, folder):
    pid = open_app()
    (folder.parent / ".netrc").write_text("zebra")
    for tool, arguments in (("Write", WRITE), RISKS[2]):
        model.script(call(tool, **arguments))
        me.answer(me.run(pid=pid), remember=True)
    paths = ("src/deep/a.py", ".env", ".git/hooks/pre-commit", "key.pem", "../beside.txt")
    assert [verdict(me, model, pid, "Write", WRITE | {"path": path}) for path in paths] == ["auto"] + ["ask"] * 4
    assert verdict(me, model, pid, "Read", {"path": "../.netrc"}) == "ask"
    assert verdict(me, model, pid, "Delete", {"path": "new.txt"}) == "ask"
    assert verdict(me, model, open_app(), "Write", WRITE | {"content": "y"}) == "ask"


def test_all_is_not_lent_to_another_process_that_sends_mail(me, model, open_app):
    pid = open_app("all")
    with me.token_client(uid=1001) as agent:
        model.script(call("Write", **WRITE))
        agent.call(proc.Mail(pid, "write it"))
        me.answer(waiting := me.settle(pid), "deny")
        assert waiting.pending_hil.tool_name == "Write"

        model.script(pause := Pause(call("Read", path="calc.py")), call("Write", **WRITE))
        me.call(proc.Send("look around", pid))
        pause.reached()
        agent.call(proc.Mail(pid, "write it"))
        pause.release()
        assert me.settle(pid).pending_hil.tool_name == "Write"


def test_only_a_question_that_nobody_is_watching_reaches_the_inbox(me, model, open_app):
    model.script(call("Write", **WRITE), "done", call("Write", **WRITE), call("Shell", input="touch x", target="gsv"))
    waiting = me.run(pid=(pid := open_app()))
    assert waiting.pending_hil and not me.call(notices.List()).notices
    me.answer(waiting, "deny")
    with me.token_client(uid=1001) as agent:
        agent.call(proc.Mail(pid, "write it"))
    assert me.settle(pid).pending_hil
    assert me.run(pid=(closed := me.call(apps.Open("/")).pid)).pending_hil
    assert {notice.source for notice in me.call(notices.List()).notices} == {pid, closed}


def test_a_child_is_tightened_by_the_preset_but_never_loosened(me, model, open_app):
    child = me.spawn(parent_pid=open_app("all"), profile="app")
    me.put("/home/agent/note", "x")

    def ruling(syscall):
        return me.call(oversight.ExplainPolicy(syscall, {"path": "/home/agent/note"}, pid=child)).verdict

    assert ruling("fs.delete") == "ask"
    me.set("users/1000/ai/agent/tools", "readonly")
    assert ruling("fs.write") == "deny"


def test_an_agent_cannot_choose_a_preset(me, model, open_app):
    pid = open_app("all")
    model.script(call("Shell", input="config set users/1000/ai/agent/max_tools 99", target="gsv"))
    me.run(pid=pid)
    assert me.call(apps.Status()).max_tools == 200
    with me.token_client(uid=1001) as agent, pytest.raises(NotFound, match="no profile"):
        agent.spawn(profile="app:agent")


def test_a_conversations_own_preset_holds_from_the_next_call_and_for_it_alone(open_app, me, model, folder):
    pid, other = open_app("all"), open_app()
    model.script(pause := Pause(call("Write", **WRITE)))
    me.call(proc.Send("go", pid))
    pause.reached()
    assert me.call(apps.SetPreset(pid, "ReadOnly")).policy == "readonly"
    pause.release()
    assert me.settle(pid).run.status == "ok" and not (folder / "new.txt").exists()
    assert me.call(apps.GetTurn(other)).policy == me.call(apps.Status()).policy == "all"
    with pytest.raises(Invalid, match="confirm"):
        me.call(apps.SetPreset(pid, "confrim"))
