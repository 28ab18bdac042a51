"""Slots, settings and the extra tools."""

import json

import pytest
from support.model import call, refuse
from support.waiting import eventually

from gsv.protocol import apps, conversations, proc, sched
from gsv.protocol.errors import Conflict, NotFound

SIX = ["Read", "Write", "Edit", "Delete", "Search", "Shell"]


def titles(me):
    return {each.slot: each.title for each in me.call(apps.List()).conversations}


def saved(me, title):
    me.chat(title, pid := me.call(apps.Open("/")).pid)
    return pid


def offered(request):
    return {tool["function"]["name"]: tool["function"] for tool in request.body["tools"]}


def result_of(me, model, pid, tool, **arguments):
    model.script(call(tool, **arguments))
    me.run(pid=pid)
    return me.results(pid)[-1]


def test_the_ninth_conversation_takes_the_oldest_slot_whose_conversation_is_archived(me, kernel):
    pids = []
    for number in range(1, 9):
        pids.append(saved(me, f"topic {number}"))
        kernel.clock.skip(seconds=1)
    me.chat("more", pids[0])
    saved(me, "the ninth")
    assert titles(me) == {n: f"topic {n}" for n in range(1, 9)} | {2: "the ninth"}
    (archive,) = me.call(conversations.Archives()).archives
    assert me.call(conversations.ReadArchive(archive.id)).messages[0].content == "topic 2"


def test_a_request_that_fails_at_once_takes_no_slot(me, model):
    me.set("users/1000/ai/agent/slots", 1)
    saved(me, "kept")
    model.script(refuse(401, "no"))
    me.run(pid=(pid := me.call(apps.Open("/")).pid))
    me.call(apps.Close(pid))
    assert titles(me) == {1: "kept"} and me.call(proc.List()).total == 2


def test_an_open_conversation_is_not_resumed_deleted_or_ended_from_elsewhere(me, open_app):
    me.set("users/1000/ai/agent/slots", 1)
    me.chat("open", pid := open_app())
    for request in (apps.Open("/", slot=1), apps.Delete(1)):
        with pytest.raises(Conflict, match="another terminal"):
            me.call(request)
    saved(me, "newer")
    assert me.chat("still here", pid) == "done" and titles(me) == {1: "open"}


def test_what_a_killed_app_left_unsaved_is_erased_after_a_day(me, kernel):
    me.chat("zebra", me.call(apps.Open("/", saved=False)).pid)
    saved(me, "kept")
    kernel.clock.skip(days=2)
    eventually(lambda: not me.call(proc.Search("zebra")).hits)
    assert titles(me) == {1: "kept"}


def test_the_usual_key_never_goes_to_the_apps_own_endpoint(me, model, open_app):
    me.set("config/ai/api_key", "usual-key")
    me.chat("hi", pid := open_app())
    me.set("users/1000/ai/agent/endpoint", model.url.replace("/v1/", "/other/"))
    me.set("users/1000/ai/agent/model", "apps-model")
    me.chat("hi", pid)
    me.chat("hi")
    sent = [(request.body["model"], request.headers.get("Authorization")) for request in model.requests]
    assert sent == [("mock", "Bearer usual-key"), ("apps-model", None), ("mock", "Bearer usual-key")]


def test_the_apps_endpoint_and_budget_obey_what_an_administrator_allows(me, other, model):
    me.set("config/ai/max_tools", 5)
    other.set("users/1002/ai/agent/endpoint", model.url)
    assert "allow_private" in other.run(pid=other.call(apps.Open("/")).pid).run.error
    assert not model.requests and other.call(apps.Status()).max_tools == 5


def test_only_the_apps_conversations_get_the_extra_tools_and_the_machine(me, other, model, open_app):
    first, second, package_like = open_app(), open_app(runtimes={}), me.spawn(profile="app")
    for pid in (first, second, package_like):
        me.chat("hi", pid)
    with_python, without, usual = map(offered, model.requests)
    assert list(usual) == SIX and list(without) == [*SIX, "system_status", "jobs_list", "gsv_reference"]
    assert with_python["script_run"]["parameters"]["properties"]["language"]["enum"] == ["python"]
    assert "There is no tool" in result_of(me, model, package_like, "system_status")
    machine = with_python["Read"]["parameters"]["properties"]["target"]["description"].split()[1]
    assert "There is no target" in result_of(me, model, second, "system_status", target=machine)
    with pytest.raises(NotFound):
        other.call(apps.Survey(machine))


def test_the_reading_tools_report_the_machine_the_jobs_and_the_manual(me, model, open_app):
    pid = open_app("readonly")
    facts = json.loads(result_of(me, model, pid, "system_status"))["facts"]
    assert set(facts) == {"os", "cpu", "memory", "disks", "network", "sensors", "hardware"}
    assert 0 < facts["memory"]["availableBytes"] <= facts["memory"]["totalBytes"] and facts["disks"][0]["mount"] == "/"
    me.call(sched.Add("email-sync", sched.Every(10**9), sched.ReminderTarget("sync")))
    (job,) = json.loads(result_of(me, model, pid, "jobs_list", name="email-sync"))["jobs"]
    assert (job["state"], job["startDisposition"]) == ("stopped", "ready")
    for name in ("gsv_reference", "solaros_reference"):
        found = json.loads(result_of(me, model, pid, name, query='pairing a "device" with TLS?'))
        assert any("gsv device pair" in match["reference"] for match in found["matches"])
    assert me.call(apps.Reference("?")).matches[0].topic == "agent-app"


def test_a_script_and_its_arguments_arrive_as_written(me, model, open_app, folder):
    pid, source = open_app("all"), 'import sys\nprint("""$HOME `id`\nEND\n""", sys.argv[1:])'
    (folder / "-odd name.py").write_text(source)
    for how in ({"source": source}, {"path": "-odd name.py"}):
        said = result_of(me, model, pid, "script_run", language="python", args=["a; b", 2], **how)
        assert said == "$HOME `id`\nEND\n ['a; b', '2']"
    assert "not installed" in result_of(me, model, pid, "script_run", language="lua", source="print(1)")
    assert "Bad arguments" in result_of(me, model, pid, "script_run", source="print(1)")
