import json

import pytest
from support.model import call, shell
from support.obedient import archived, field, pids, run_script
from support.person import AGENT_HOME
from support.rows import opened
from support.waiting import eventually

from gsv.protocol import conversations, oversight, proc, signals
from gsv.protocol.errors import NotFound, SyscallError
from gsv.runtime.process.state import erasure


def test_reset_archives_every_conversation_with_its_queue_and_keeps_the_pid_and_policy(me, model, agents):
    me.call(conversations.SetPolicy(keep_last=7))
    me.chat("aside", conversation="side")
    runs = [me.call(proc.Send("hold")).run_id]
    agents.holding()
    runs.append(me.call(proc.Send("unread")).run_id)
    archives = me.call(proc.Reset()).archive_ids
    assert [[m.content for m in archived(me, each)] for each in archives] == [
        ["hold", "unread"],
        ["aside", "re: aside"],
    ]
    assert [me.call(proc.Wait(run_id=run_id)).run.status for run_id in runs] == ["aborted", "aborted"]
    me.chat("afresh")
    assert model.requests[-1].said == ["afresh"]
    assert me.call(conversations.GetPolicy()).keep_last == 7


def test_resetting_one_conversation_leaves_a_run_in_another_alone(me, agents):
    me.chat("aside", conversation="side")
    run = me.send("hold")
    agents.holding()
    me.call(conversations.Close("side"))
    agents.release()
    assert run.answer() == "re: hold"
    assert [each.conversation_id for each in me.call(conversations.List()).conversations] == ["default"]


@pytest.mark.parametrize("end", [proc.Reset, proc.Kill])
def test_a_running_script_is_stopped_and_saves_nothing(me, model, end):
    model.script(shell("echo x > f; sleep 20"))
    pid = me.spawn(prompt="go")
    next(signal for signal in me.signals() if isinstance(signal, signals.ToolStarted))
    [archive] = me.call(end(pid)).archive_ids
    assert "It changed nothing" in archived(me, archive)[-1].content
    assert me.cat(f"{AGENT_HOME}/f") is None


@pytest.mark.parametrize("end", [proc.Reset, proc.Kill])
def test_a_pending_approval_is_closed_and_a_late_answer_does_nothing(me, model, end):
    me.put(f"{AGENT_HOME}/f", "x")
    model.script(call("Delete", path="f"))
    waiting = me.run("go", me.spawn())
    me.call(end(waiting.pid))
    assert json.loads(me.sh("approvals list --json"))["approvals"] == []
    with pytest.raises(SyscallError):
        me.call(oversight.Answer(waiting.pending_hil.request_id, "approve"))
    assert me.cat(f"{AGENT_HOME}/f") == "x"


def test_aborting_a_script_that_waits_for_approval_says_what_it_had_done(me, agents):
    me.put(f"{AGENT_HOME}/f", "x")
    assert me.run(f"$ proc send {me.spawn()} hello; rm f").pending_hil
    me.call(proc.Abort())
    assert "proc.send" in me.results()[0]


def test_kill_takes_the_whole_family_and_nobody_else(me, agents):
    bystander, parent = me.spawn(), me.spawn()
    child = field(run_script(me, "proc spawn '$ proc spawn hold'", parent), "pid")
    agents.holding()
    me.settle(child)
    grandchild = pids(me)[-1]
    result = me.call(proc.Kill(parent))
    assert result.killed == [parent, child, grandchild] and len(result.archive_ids) == 3
    assert pids(me) == ["init:1000", bystander]
    assert not [m for each in result.archive_ids for m in archived(me, each) if m.role == "system"]
    assert [each.pid for each in me.call(conversations.Archives(grandchild[:13])).archives] == [grandchild]


def test_a_process_can_kill_itself(me, agents):
    pid = me.spawn(prompt="$ proc kill self; echo x > f")
    next(signal for signal in me.signals() if isinstance(signal, signals.Exited))
    [archive] = me.call(conversations.Archives(pid)).archives
    assert "proc.kill" in archived(me, archive.id)[-1].content
    assert me.cat(f"{AGENT_HOME}/f") is None


def test_killing_the_personal_process_resets_it(me):
    me.chat("hello")
    child = me.spawn(parent_pid="init")
    assert me.call(proc.Kill("init")).killed == [child]
    assert me.history() == [] and me.chat("again") == "done"


def test_only_a_person_kills_without_an_archive_and_then_nothing_is_left(me, agents):
    me.chat("quince")
    me.call(proc.Reset())
    assert me.call(proc.Search("quince")).hits
    assert "Only a person" in run_script(me, "proc kill init --no-archive", me.spawn())
    assert me.call(proc.Kill("init", archive=False)).archive_ids == []
    assert me.call(proc.Search("quince")).hits == me.call(conversations.Archives()).archives == []
    assert me.settle().run.text == ""


def test_a_long_history_is_out_of_sight_at_once_and_the_upkeep_finishes_its_deletion(me, kernel, agents, monkeypatch):
    def stored():
        with opened(kernel) as tx:
            return tx.value("SELECT COUNT(*) FROM messages WHERE entry LIKE '%quince%'")

    monkeypatch.setattr(erasure, "BATCH", 2)
    for _ in range(2):
        run_script(me, "echo quince")
    [hit, *_] = me.call(proc.Search("quince")).hits
    with monkeypatch.context() as stalled:
        stalled.setattr(erasure, "_delete_some", lambda tx: False)
        me.call(proc.Kill("init", archive=False))
        run_script(me, "echo medlar")
        assert stored()
        assert me.call(proc.Search("quince")).hits == []
        with pytest.raises(NotFound):
            me.call(proc.GetMessage(hit.message_id, hit.pid))
    eventually(lambda: kernel.clock.skip(seconds=3600) or not stored())
    assert me.call(proc.Search("medlar")).hits
    assert len(me.history()) == 4


def test_archives_export_as_json_lines_and_markdown_for_their_owner_only(me, other, agents):
    pid = me.spawn(label="notes")
    run_script(me, "echo '```'", pid)
    [archive] = me.call(proc.Kill(pid)).archive_ids
    assert archive in me.sh("proc archives")
    lines = me.sh(f"proc archive {archive} --format jsonl").splitlines()
    assert [json.loads(line)["role"] for line in lines] == ["user", "assistant", "toolResult", "assistant"]
    markdown = me.sh(f"proc archive {archive} --format markdown")
    assert markdown.startswith("# notes") and "````\n```\n````" in markdown
    assert other.call(conversations.Archives()).archives == []
    for request in (conversations.ReadArchive(archive), proc.GetMessage(1, pid), proc.Search("echo", pid)):
        with pytest.raises(NotFound):
            other.call(request)


@pytest.mark.parametrize("end", [proc.Abort, proc.Kill])
def test_an_end_that_races_the_start_of_a_run_leaves_no_budget_reserved(me, kernel, end):
    for _ in range(40):
        pid = me.spawn(prompt="go")
        next(signal for signal in me.signals() if isinstance(signal, signals.Started) and signal.pid == pid)
        me.call(end(pid))
        assert end is proc.Kill or me.chat("again", pid) == "done"
    me.chat("last")
    with opened(kernel) as tx:
        assert tx.all("SELECT * FROM holds") == []
