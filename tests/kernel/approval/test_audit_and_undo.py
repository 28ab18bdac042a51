import pytest
from support.model import Pause, call, shell
from support.person import AGENT_HOME
from support.rows import opened
from support.waiting import eventually

from gsv.protocol import fs, proc
from gsv.protocol.errors import Conflict, Forbidden, NotFound
from gsv.protocol.oversight import Diff, GetAudit, Undo


def tree(me):
    entries = me.call(fs.List(AGENT_HOME, recursive=True)).entries
    return {e.path: (e.kind, e.mode, e.link, e.kind == "file" and me.cat(e.path)) for e in entries}


@pytest.fixture
def work(me, model, set_rules):
    """Has the agent run scripts with nothing asked, and returns the run's id."""
    set_rules(("fs.delete", "auto"))

    def work(*scripts):
        model.script(*map(shell, scripts))
        return me.run().run.run_id

    return work


def test_the_audit_log_says_who_did_what_under_which_rule_or_approval(me, model):
    delete = call("Delete", path="a")
    model.script(call("Write", path="a", content="x"), delete)
    waiting = me.run()
    model.script(call("Write", path="a", content="x"), delete, call("Write", path="/etc/x", content=""))
    me.answer(waiting, remember=True)
    entries = me.call(GetAudit(pid="init:1000")).entries
    grant_id = entries[4].rule
    assert {(entry.actor, entry.target, entry.as_root) for entry in entries} == {("agent", "gsv", False)}
    assert [(entry.syscall, entry.outcome, entry.rule.split(":")[0]) for entry in entries[:5]] == [
        ("fs.write", "ok", "the default of the built-in policy"),
        ("fs.delete", "asked", "rule 1 of the built-in policy"),
        ("fs.delete", "ok", f"approval {waiting.pending_hil.request_id}"),
        ("fs.write", "ok", "the default of the built-in policy"),
        ("fs.delete", "ok", grant_id),
    ]
    assert grant_id.startswith("grant-") and entries[1].subject == f"{AGENT_HOME}/a"
    assert (entries[5].subject, entries[5].outcome != "ok") == ("/etc/x", True)
    [answered] = me.call(GetAudit(call="proc.hil")).entries
    assert (answered.actor, answered.subject) == ("user", f"approve {waiting.pending_hil.request_id}")


def test_a_refusal_is_audited_and_root_sees_everyones_entries(me, other, root):
    with pytest.raises(Forbidden):
        other.set("config/ai/model", "x")
    [refused] = other.call(GetAudit()).entries
    assert (refused.syscall, refused.subject, refused.outcome) == ("sys.config.set", "config/ai/model", "denied")
    assert refused in root.call(GetAudit()).entries and refused not in me.call(GetAudit()).entries


def test_the_audit_log_is_paged_and_pruned(me, kernel):
    for number in range(1, 4):
        me.set("config/ai/max_tokens", number)
    every = me.call(GetAudit()).entries
    assert me.call(GetAudit(limit=2, before_id=every[-1].id)).entries == every[-3:-1]
    kernel.clock.skip(days=181)
    eventually(lambda: kernel.clock.skip(seconds=3600) or not me.call(GetAudit()).entries)


def test_diff_shows_and_undo_reverts_all_that_a_run_did(me, work):
    me.sh(f"cd {AGENT_HOME}; mkdir -p d/e; echo one > a; echo gone > d/e/b; echo moved > m; ln -s a l")
    before = tree(me)
    work("echo two > a; rm -r d l; mv m n", "echo three > a; mkdir -p x/y; echo new > x/y/z; chmod 400 n")
    shown = me.call(Diff())
    assert "-one\n+three" in shown.diff and "two" not in shown.diff
    changes = {change.path.removeprefix(AGENT_HOME): change.change for change in shown.changes}
    assert (changes["/a"], changes["/d/e/b"], changes["/x/y/z"]) == ("modified", "deleted", "created")
    me.chat("a run that changes nothing")
    assert me.call(Undo()).changes == shown.changes
    assert tree(me) == before
    with pytest.raises(NotFound):
        me.call(Undo())


def test_undo_goes_back_one_run_at_a_time_even_after_a_kill(me, model):
    pid = me.spawn()
    for text in "12":
        model.script(shell(f"echo {text} > a"))
        me.chat("go", pid)
    me.call(proc.Kill(pid))
    me.call(Undo(pid))
    assert me.cat(f"{AGENT_HOME}/a") == "1\n"
    me.call(Undo(pid))
    assert me.cat(f"{AGENT_HOME}/a") is None


@pytest.mark.parametrize("skip", [f"{AGENT_HOME}/d/a", "../agent/./d/a"])
def test_undo_refuses_a_file_that_changed_since_unless_it_is_skipped(me, work, skip):
    work("mkdir d; echo agent > d/a; echo agent > d/b")
    me.put(f"{AGENT_HOME}/d/a", "mine")
    after = tree(me)
    with pytest.raises(Conflict, match=f"{AGENT_HOME}/d/a changed"):
        me.call(Undo())
    assert tree(me) == after
    me.call(Undo(skip=[skip]))
    assert (me.cat(f"{AGENT_HOME}/d/a"), me.cat(f"{AGENT_HOME}/d/b")) == ("mine", None)


def test_a_mistyped_skip_undoes_nothing(me, work):
    work("echo keep > /tmp/report; echo x > b")
    with pytest.raises(NotFound, match="did not change"):
        me.call(Undo(skip=["/tmp/reprot"]))
    me.call(Undo(skip=["/tmp/report"]))
    assert (me.cat("/tmp/report"), me.cat(f"{AGENT_HOME}/b")) == ("keep\n", None)


def test_undo_refuses_a_run_under_way_and_a_file_that_a_person_changed_in_the_middle_of_it(me, model):
    model.script(shell("echo 1 >> a"), pause := Pause(shell("echo 2 >> a")))
    me.call(proc.Send("go"))
    pause.reached()
    with pytest.raises(Conflict, match="still going"):
        me.call(Undo())
    me.sh(f"echo mine >> {AGENT_HOME}/a")
    pause.release()
    me.settle()
    with pytest.raises(Conflict, match="changed since"):
        me.call(Undo())


def test_an_agents_undo_passes_its_policy(me, model):
    model.script(shell("echo x > a"), "done", shell("proc undo"))
    me.chat("go")
    assert f"delete {AGENT_HOME}/a" in me.run().pending_hil.preview


def test_undo_cannot_write_where_a_share_has_ended(me, other, model):
    me.put("~/trip/plan", "old")
    me.call(fs.Share("~/trip", "other"))
    model.script(call("Write", path="/home/user/trip/plan", content="new"))
    other.chat("go")
    me.call(fs.Unshare("~/trip", "other"))
    with pytest.raises(Forbidden):
        other.call(Undo())
    assert me.cat("~/trip/plan") == "new"


@pytest.mark.parametrize(("key", "value"), [("keep_days", 20), ("max_bytes", 150)])
def test_old_versions_are_pruned_by_age_and_size_a_whole_run_at_a_time(me, work, kernel, key, value):
    me.put(f"{AGENT_HOME}/a", "x" * 100)
    old = work("echo short > a; echo b > b")
    kernel.clock.skip(days=20)
    new = work(f"echo {'y' * 100} > c")
    assert me.call(Diff(run_id=old)).changes
    me.set(f"config/undo/{key}", value)
    eventually(lambda: kernel.clock.skip(seconds=3600) or not me.call(Diff(run_id=old)).changes)
    assert me.call(Diff(run_id=new)).changes and me.cat(f"{AGENT_HOME}/a") == "short\n"
    with opened(kernel) as tx:
        assert not tx.all("SELECT 1 FROM blobs WHERE data = ?", b"x" * 100)


def test_a_start_settles_only_the_unfinished_entries_of_people(me, kernel, work):
    me.put("mine", "x")
    work("echo x > a")
    with opened(kernel) as tx:
        tx.run("UPDATE audit SET outcome = 'started' WHERE syscall != 'shell.exec'")
        tx.run("UPDATE audit SET pid = NULL WHERE syscall = 'shell.exec'")
    kernel.restart()
    with opened(kernel) as tx:
        found = {(pid, outcome) for pid, outcome in tx.all("SELECT pid, outcome FROM audit")}
    assert found == {(None, "stopped"), (None, "ok"), ("init:1000", "started")}
