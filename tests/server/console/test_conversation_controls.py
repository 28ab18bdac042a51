"""Stop and Changes act on the conversation that is shown."""

from support.model import Pause, call
from support.person import AGENT_HOME

from gsv.protocol import conversations, oversight, proc


def test_stop_in_an_idle_fork_leaves_the_original_running(console, me, model):
    model.script("first", pause := Pause())
    me.run(pid=(pid := me.spawn()))
    fork = me.call(conversations.Fork(pid)).conversation_id
    original = me.call(proc.Send("work", pid)).run_id
    pause.reached()
    assert not console.page(f"/chat/{pid}?c={fork}").xpath("//form[@id='working']")
    assert console.do(f"/chat/{pid}/stop?c={fork}")["say"] == "Nothing is running in this conversation"

    queued = me.call(proc.Send("later", pid, fork)).run_id
    [stop] = console.page(f"/chat/{pid}?c={fork}").xpath("//form[@id='working']/@action")
    assert console.do(stop)["say"] == "Stopped"
    assert me.call(proc.Wait(pid, queued)).run.status == "aborted"
    assert me.call(proc.Abort(pid, conversation_id="default")).run_id == original
    pause.release()


def test_changes_and_undo_keep_to_their_conversation(console, me, model):
    model.script(call("Write", path="original.md", content="a"), "done")
    me.run(pid=(pid := me.spawn()))
    fork = me.call(conversations.Fork(pid)).conversation_id
    assert "Nothing to undo" in console.text(f"/chat/{pid}/changes?c={fork}")

    model.script(call("Write", path="forked.md", content="b"), "done")
    me.run(pid=pid, conversation_id=fork)
    assert "original.md" in console.text(f"/chat/{pid}/changes?c=default")
    assert [change.path for change in me.call(oversight.Diff(pid)).changes] == [f"{AGENT_HOME}/forked.md"]
    me.sh(f"proc undo --pid {pid} --conversation default")
    assert (me.cat(f"{AGENT_HOME}/original.md"), me.cat(f"{AGENT_HOME}/forked.md")) == (None, "b")
